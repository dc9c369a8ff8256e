// Figures of a fit of y: against its one input, or over time if it has several.

import { axis, band, colour, dots, numberScale, stroke, timeScale } from "./plot.js";

export function curveFigures({ samples, curve, fitted, residuals }) {
  const { scale, x } = abscissa(samples);
  const fit = curve ?? fitted;
  const along = curve ? scale.place(curve.x) : x;
  const range = curve?.is_cropped ? { range: [along[0], along.at(-1)] } : {};
  const xaxis = (title) => axis(title, { type: scale.type, ...range });
  const traces = [
    fit?.prediction && band("95% of samples", along, fit.prediction, 0.09),
    fit?.confidence && band("95% confidence", along, fit.confidence, 0.25),
    dots("samples", { x, y: samples.y }),
    fit && stroke("fit", { x: along, y: fit.y }, { width: curve ? 2.2 : 1.4 }),
  ].filter(Boolean);
  const layout = { xaxis: xaxis(residuals ? "" : scale.title), yaxis: axis(samples.y_name), showlegend: true };
  if (!residuals) return { fit: { traces, layout } };

  // The two plots share the lower one's axis.
  const residual = residualFigure(x, residuals, xaxis(scale.title), "residual");
  if (!curve?.is_cropped) {
    const ends = along.toSorted((a, b) => (a < b ? -1 : 1));
    const shared = ends[0] < ends.at(-1) ? { range: [ends[0], ends.at(-1)] } : {};
    Object.assign(residual.layout.xaxis, structuredClone(shared));
    Object.assign(layout.xaxis, shared);
  }
  Object.assign(layout, { margin: { l: 58, r: 8, t: 28, b: 4 } });
  layout.xaxis.showticklabels = false;
  return { fit: { traces, layout }, residual };
}

function abscissa({ t, x, x_names, x_is_time }) {
  if (!Array.isArray(x[0])) {
    const scale = x_is_time ? timeScale(x) : numberScale(x_names[0]);
    return { scale, x: scale.place(x) };
  }
  // A batch that came with one time would pile up on it.
  if (new Set(t).size < t.length / 2) return { scale: numberScale("sample"), x: t.map((_, i) => i + 1) };
  const scale = timeScale(t);
  return { scale, x: scale.place(t) };
}

export function residualFigure(x, y, xaxis, title) {
  const yaxis = axis(title, { zeroline: true, zerolinecolor: colour("fit"), nticks: 5, rangemode: "tozero" });
  return { traces: [dots(title, { x, y })], layout: { xaxis, yaxis, margin: { l: 58, r: 8, t: 8, b: 22 } } };
}

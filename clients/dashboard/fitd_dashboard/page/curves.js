// Figures of a fit of y: against its one input, or over time if it has several.

import { axis, band, dots, numberScale, residualAxis, stroke, timeScale } from "./plot.js";

export function curveFigures({ samples, curve, fitted, residuals }) {
  const { scale, x } = abscissa(samples, curve);
  const fit = curve ?? fitted;
  const along = curve ? scale.place(curve.x) : x;
  const traces = [
    fit?.prediction && band("95% of samples", along, fit.prediction, 0.09),
    fit?.confidence && band("95% confidence", along, fit.confidence, 0.25),
    dots("samples", { x, y: samples.y }),
    fit && stroke("fit", { x: along, y: fit.y }, { width: curve ? 2.2 : 1.4 }),
  ].filter(Boolean);
  const range = curve?.is_cropped ? { range: [along[0], along.at(-1)] } : {};
  const xaxis = axis(scale.title, { type: scale.type, ...range });
  const layout = { xaxis, yaxis: axis(samples.y_name), showlegend: true };
  if (residuals) {
    traces.push({ ...dots("residual", { x, y: residuals }), yaxis: "y2", showlegend: false });
    layout.yaxis.domain = [0.27, 1];
    layout.yaxis2 = { ...residualAxis("residual"), domain: [0, 0.21] };
    xaxis.anchor = "y2";
  }
  return { fit: { traces, layout } };
}

function abscissa({ t, x, x_names, x_is_time }, curve) {
  if (x_names.length === 1) {
    const scale = x_is_time ? timeScale(curve?.x ?? x) : numberScale(x_names[0]);
    return { scale, x: scale.place(x) };
  }
  // A batch that came with one time would pile up on it.
  if (new Set(t).size < t.length / 2) return { scale: numberScale("sample"), x: t.map((_, i) => i + 1) };
  const scale = timeScale(t);
  return { scale, x: scale.place(t) };
}

// A small plot for each parameter over time, with a band of two standard errors.

import { byId, element } from "./dom.js";
import { axis, band, colour, discard, draw, plain, stroke, timeScale } from "./plot.js";

export async function showHistory(history, subject) {
  const series = history?.t.length > 1 ? history.series : [];
  const plots = byId("history-plots");
  byId("history").hidden = !series.length;
  while (plots.children.length > series.length) discard(plots.lastElementChild);
  while (plots.children.length < series.length) plots.append(element("div", {}));
  await Promise.all(series.map((each, j) => draw(plots.children[j], figure(history.t, each), subject)));
}

function figure(t, { name, values, stderr }) {
  const scale = timeScale(t);
  const x = scale.place(t);
  const edge = (side) => values.map((value, i) => (value === null || stderr[i] === null ? null : value + side * stderr[i]));
  const ticks = scale.type === "date" ? { nticks: 3 } : { nticks: 4, ticksuffix: " s" };
  const title = { text: plain(name), x: 0, xref: "paper", font: { size: 12, color: colour("text") } };
  return {
    traces: [band("", x, [edge(-2), edge(2)], 0.18), stroke("", { x, y: values }, { width: 1.6 })],
    layout: {
      title,
      xaxis: axis("", { type: scale.type, tickangle: 0, ...ticks }),
      yaxis: axis("", { nticks: 4 }),
      margin: { l: 40, r: 8, t: 26, b: 20 },
    },
  };
}

// The estimates and statistics of a result.

import { byId, element, fill } from "./dom.js";
import { estimate, number } from "./format.js";

const STATISTICS = {
  value: "value now",
  rate: "rate now",
  time_to_limit: "seconds to the limit",
  degree: "degree",
  residual_std: "residual std",
  rms: "rms distance",
  noise: "noise",
  r2: "R²",
  n_eff: "effective samples",
  edf: "effective parameters",
  smoothing: "smoothing λ",
  condition: "condition",
};

export function showTables({ result, parameters }) {
  const estimates = parameters.map(([name, value, stderr]) => [name, ...estimate(value, stderr)]);
  const shown = result.lines ? table("Lines, with their distance d", result.lines.map(lineRow)) : table("Estimates", estimates);
  fill(byId("estimates"), shown);
  const listed = new Set(result.lines ? [] : parameters.map(([name]) => name));
  const statistics = Object.entries(STATISTICS)
    .filter(([field]) => typeof result[field] === "number" && !listed.has(field))
    .map(([field, label]) => [label, number(result[field])]);
  fill(byId("statistics"), table("Statistics", [["samples", result.n.toLocaleString("en")], ...statistics]));
}

function lineRow({ id, state, d, cov }) {
  return [`#${id} ${state}`, ...estimate(d, cov && Math.sqrt(cov[1][1]))];
}

function table(caption, rows) {
  const lines = rows.map((cells) => element("tr", {}, ...cells.map((cell) => element("td", {}, cell))));
  return rows.length ? [element("table", {}, element("caption", {}, caption), element("tbody", {}, ...lines))] : [];
}

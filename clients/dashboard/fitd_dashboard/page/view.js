// One key: its heading, plots and numbers.

import { curveFigures } from "./curves.js";
import { byId, element, fill, say } from "./dom.js";
import { moment, words } from "./format.js";
import { geometryFigures } from "./geometry.js";
import { showHistory } from "./history.js";
import { draw } from "./plot.js";
import { showTables } from "./tables.js";

const NOTES = {
  alerting: "Alerting: the fit is at its limit, or heading there.",
  warming_up: "Warming up: there are too few samples for a fit.",
  undetermined: "Undetermined: the samples don't fix every parameter.",
  held: "Held: an input has gone idle, so the last estimate along it is kept.",
  truncated: "Truncated: a limit has cut the window short.",
  failed: "Failed: the fit did not converge. The next result tries again.",
  stale: "Stale: this is the last fit, and no fresh samples are coming.",
  paused: "Paused: this is the last fit, and samples are being ignored.",
};

export async function showView(view) {
  const { result, samples, state } = view;
  byId("view").hidden = false;
  byId("view").classList.toggle("stale", state === "stale" || state === "paused");
  showHeading(view);
  showTables(view);

  const hasSamples = (samples?.points ?? samples?.y)?.length > 0;
  const figures = !hasSamples ? {} : samples.points ? geometryFigures(view) : curveFigures(view);
  const subject = JSON.stringify([result.fit, result.key]);
  byId("fit-plot").classList.toggle("alone", !figures.residual);
  say("no-samples", hasSamples ? "" : (view.complaint ?? "No samples to show yet."));
  await Promise.all([
    draw(byId("fit-plot"), figures.fit, subject),
    draw(byId("residual-plot"), figures.residual, subject),
    showHistory(view.history, subject),
  ]);
}

function showHeading({ result, about, state }) {
  document.title = `${result.key || result.fit} · fitd`;
  fill(byId("name"), [element("span", {}, result.key ? `${result.fit} / ` : ""), element("b", {}, result.key || result.fit)]);
  byId("view").dataset.state = state;
  say("state", words(state));
  say("about", [result.model, about.window, result.t !== null && moment(result.t)].filter(Boolean).join(" · "));
  say("note", NOTES[state] ?? "");
}

// What all plots share: colours, axes, kinds of trace, and the one call to plotly.js.

import { isEpoch, localDate } from "./format.js";

const CONFIG = {
  displaylogo: false,
  modeBarButtons: [["toImage", "autoScale2d"]],
  doubleClick: "autosize",
  showTips: false,
};
const SHORTEST_DATED_SECONDS = 1;

export const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

export function translucent(name, alpha) {
  const [red, green, blue] = colour(name).match(/\w\w/g).map((pair) => parseInt(pair, 16));
  return `rgba(${red}, ${green}, ${blue}, ${alpha})`;
}

// plotly.js reads tags in all text that it draws, and %{…} in some.
export const plain = (text) => text.replace(/[&<>%$]/g, (sign) => `&#${sign.charCodeAt(0)};`);

export function axis(title, more = {}) {
  return {
    ...(title && { title: { text: plain(title), standoff: 8 } }),
    ticklabelstandoff: 4,
    gridcolor: colour("rule"),
    zeroline: false,
    automargin: true,
    exponentformat: "e",
    ...more,
  };
}

export function residualAxis(title) {
  return axis(title, { zeroline: true, zerolinecolor: colour("fit"), nticks: 5, rangemode: "tozero" });
}

// An x axis, and `place`, which puts values on it.
export const numberScale = (title) => ({ title, type: "linear", place: (values) => values });

export function timeScale(times) {
  const newest = times.at(-1);
  if (!isEpoch(newest)) return numberScale("time (s)");
  if (Math.max(...times) - Math.min(...times) >= SHORTEST_DATED_SECONDS) {
    return { title: "", type: "date", place: (values) => values.map((t) => (isEpoch(t) ? localDate(t) : null)) };
  }
  return { ...numberScale(`seconds from ${localDate(newest)}`), place: (values) => values.map((t) => t - newest) };
}

export function dots(name, coordinates) {
  const size = coordinates.x.length > 300 ? 3.5 : 5;
  const marker = { size, color: translucent("sample", 0.6) };
  return { name, mode: "markers", marker, hoverinfo: "x+y", ...coordinates };
}

export function stroke(name, coordinates, line = {}) {
  return { name, mode: "lines", line: { color: colour("fit"), width: 2.2, ...line }, hoverinfo: "x+y", ...coordinates };
}

export function band(name, x, [low, high], alpha) {
  const known = x.map((_, i) => i).filter((i) => low[i] !== null && high[i] !== null);
  const back = known.toReversed();
  return {
    name,
    x: [...known, ...back].map((i) => x[i]),
    y: [...known.map((i) => low[i]), ...back.map((i) => high[i])],
    mode: "none",
    fill: "toself",
    fillcolor: translucent("fit", alpha),
    hoverinfo: "skip",
  };
}

const resizing = new ResizeObserver((entries) => {
  for (const { target } of entries) {
    const size = { width: target.clientWidth, height: target.clientHeight };
    const isOff = target.layout?.width !== size.width || target.layout.height !== size.height;
    if (target.data && size.width && isOff) Plotly.relayout(target, size);
  }
});

// A redraw would cut short a zoom or a turn.
let isDragging = false;
addEventListener("pointerdown", (event) => (isDragging = Boolean(event.target.closest(".js-plotly-plot"))), true);
for (const end of ["pointerup", "pointercancel"]) addEventListener(end, () => (isDragging = false), true);

// Draws a figure, or hides the plot if there is none. A zoom lasts for as long as `subject` is the same.
export async function draw(target, figure, subject) {
  target.hidden = !figure;
  if (!figure || isDragging) return;
  resizing.observe(target);
  await Plotly.react(
    target,
    figure.traces,
    {
      uirevision: subject,
      width: target.clientWidth,
      height: target.clientHeight,
      font: { family: "system-ui, sans-serif", size: 11, color: colour("muted") },
      paper_bgcolor: colour("card"),
      plot_bgcolor: colour("card"),
      margin: { l: 58, r: 8, t: 28, b: 22 },
      showlegend: false,
      legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", traceorder: "reversed" },
      modebar: { orientation: "v", bgcolor: colour("card"), color: colour("muted"), activecolor: colour("fit") },
      ...figure.layout,
    },
    CONFIG,
  );
}

export function discard(target) {
  resizing.unobserve(target);
  Plotly.purge(target);
  target.remove();
}

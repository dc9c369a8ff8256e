// Figures of lines, planes and edges, at equal aspect.

import { axis, colour, dots, residualAxis, stroke } from "./plot.js";

const LOOKS = {
  tracking: () => ({}),
  tentative: () => ({ color: colour("warn"), dash: "dot" }),
  coasting: () => ({ color: colour("muted"), dash: "dash" }),
};

export function geometryFigures(view) {
  const { samples, residuals, along } = view;
  const fit = samples.points[0].length === 3 ? inSpace(view) : inPlane(view);
  if (!residuals) return { fit };
  const x = along ?? residuals.map((_, i) => i + 1);
  const xaxis = axis(along ? "along the line" : "point");
  const layout = { xaxis, yaxis: residualAxis("distance"), margin: { l: 58, r: 8, t: 12, b: 22 } };
  return { fit, residual: { traces: [dots("distance", { x, y: residuals })], layout } };
}

// A null point lifts the pen.
function coordinates(points, names) {
  return Object.fromEntries([...names].map((name, j) => [name, points.map((point) => point?.[j] ?? null)]));
}

function inPlane({ samples, result }) {
  const lines = (result.lines ?? []).filter((line) => line.endpoints);
  const traces = [dots("points", coordinates(samples.points, "xy"))];
  if (result.endpoints) traces.push(stroke("fit", coordinates(result.endpoints, "xy")));
  for (const [state, look] of Object.entries(LOOKS)) {
    const ends = lines.filter((line) => line.state === state).flatMap((line) => [...line.endpoints, null]);
    if (ends.length) traces.push(stroke(state, coordinates(ends, "xy"), look()));
  }
  if (lines.length) traces.push(labels(lines));
  traces.push(recentExtent(samples.points, result));
  const layout = { xaxis: axis("x"), yaxis: axis("y", { scaleanchor: "x" }), showlegend: true };
  return { traces, layout };
}

const FRAMES_IN_VIEW = 60;
let recent = { subject: null, corners: [] };

// Unseen corners of the latest frames, so that a moving scene moves within axes that stay put.
function recentExtent(points, { fit, key }) {
  const subject = JSON.stringify([fit, key]);
  const { x, y } = coordinates(points, "xy");
  const corners = [Math.min, Math.max].map((end) => [end(...x), end(...y)]);
  const earlier = subject === recent.subject ? recent.corners : [];
  recent = { subject, corners: [...earlier, ...corners].slice(-2 * FRAMES_IN_VIEW) };
  const unseen = { mode: "markers", marker: { opacity: 0 }, hoverinfo: "skip", showlegend: false };
  return { ...coordinates(recent.corners, "xy"), ...unseen };
}

function labels(lines) {
  const beside = ({ normal: [x, y], d }) => {
    if (Math.abs(x) > Math.abs(y)) return x * d > 0 ? "middle right" : "middle left";
    return y * d > 0 ? "top center" : "bottom center";
  };
  return {
    ...coordinates(lines.map((line) => line.centroid), "xy"),
    mode: "markers+text",
    marker: { size: 10, opacity: 0 },
    text: lines.map((line) => `#${line.id}`),
    textposition: lines.map(beside),
    textfont: { color: colour("text") },
    cliponaxis: false,
    showlegend: false,
    hoverinfo: "text",
  };
}

function inSpace({ samples, result, patch }) {
  const solid = { type: "scatter3d", hoverinfo: "x+y+z" };
  const marker = { size: 1.6, color: colour("sample"), opacity: 0.55 };
  const traces = [{ ...dots("points", coordinates(samples.points, "xyz")), ...solid, marker }];
  if (result.endpoints) traces.push({ ...stroke("fit", coordinates(result.endpoints, "xyz"), { width: 6 }), ...solid });
  if (patch) {
    const triangles = { i: [0, 0], j: [1, 2], k: [2, 3] };
    const look = { color: colour("fit"), opacity: 0.3, hoverinfo: "skip", showlegend: true };
    traces.push({ name: "fit", type: "mesh3d", ...coordinates(patch, "xyz"), ...triangles, ...look });
  }
  const scene = { ...cube([...samples.points, ...(patch ?? [])]), aspectmode: "cube", camera: camera() };
  return { traces, layout: { scene, showlegend: true, margin: { l: 0, r: 0, t: 28, b: 0 } } };
}

function camera() {
  const far = innerWidth < 700 ? 1.2 : 1; // or a narrow plot loses its labels
  return { eye: { x: 1.2 * far, y: -1.6 * far, z: 0.6 * far }, center: { x: 0, y: 0, z: -0.17 } };
}

// Equal ranges, as a box that hugged a level plane would have no height.
function cube(points) {
  const bounds = Object.entries(coordinates(points, "xyz")).map(([name, v]) => [name, Math.min(...v), Math.max(...v)]);
  const reach = 0.52 * Math.max(...bounds.map(([, low, high]) => high - low)) || 1;
  const axes = bounds.map(([name, low, high]) => {
    const middle = (low + high) / 2;
    return [`${name}axis`, axis(name, { range: [middle - reach, middle + reach], nticks: 5, showspikes: false })];
  });
  return Object.fromEntries(axes);
}

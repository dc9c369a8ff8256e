// The list of fits and keys, and the buttons that filter it by status.

import { byId, element, fill } from "./dom.js";
import { count, words } from "./format.js";

export const linkTo = (fit, key) => `#${new URLSearchParams({ fit, key })}`;

export function showList({ fits, states }, { search, status }, selected) {
  const totals = Object.entries(status ? { [status]: 0, ...states } : states).sort();
  fill(byId("states"), totals.map(([state, total]) => stateButton(state, total, state === status)));
  const isFiltered = Boolean(search.trim() || status);
  const rows = fits.filter((fit) => fit.total || !isFiltered).flatMap((fit) => fitRows(fit, selected));
  fill(byId("fits"), rows.length || !isFiltered ? rows : [element("p", {}, "No key matches.")]);
  const current = byId("fits").querySelector("[aria-current]");
  if (current && current.hash !== revealed) reveal(current);
}

let revealed = null; // only once, as the user may scroll away

function reveal(link) {
  revealed = link.hash;
  link.scrollIntoView({ block: "nearest" });
}

function stateButton(state, total, isPressed) {
  const attributes = { class: "badge", "data-state": state, "aria-pressed": isPressed };
  return element("button", attributes, element("span", {}, `${count(total)} ${words(state)}`));
}

function fitRows({ fit, model, total, keys }, selected) {
  const about = total > 1 ? `${model} · ${count(total)}` : model;
  const rows = [element("h2", {}, element("span", {}, fit), element("small", {}, about ?? ""))];
  rows.push(...keys.map(({ key, state }) => keyRow(fit, key, state, selected)));
  if (!total) rows.push(element("p", {}, "No samples yet"));
  if (total > keys.length) rows.push(element("button", {}, element("span", {}, `${count(total - keys.length)} more…`)));
  return rows;
}

function keyRow(fit, key, state, selected) {
  const isCurrent = selected?.fit === fit && selected.key === key;
  return element(
    "a",
    { href: linkTo(fit, key), title: key, "data-state": state, "aria-current": isCurrent ? "true" : null },
    element("span", {}, key || "(no topic)"),
    element("small", {}, state === "ok" ? "" : words(state)),
  );
}

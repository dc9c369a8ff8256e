// Ties the page to the server: what is selected, what is asked for, and whether answers still come.

import { byId, say } from "./dom.js";
import { linkTo, showList } from "./list.js";
import { poll } from "./poll.js";
import { showView } from "./view.js";

const LIST_MS = 1000;
const VIEW_MS = 400;
const KEYS_AT_FIRST = 50;
const MORE_KEYS = 200;

const filter = { search: "", status: null, limit: KEYS_AT_FIRST };
let shown = null; // the view on the screen

function selection() {
  const given = new URLSearchParams(location.hash.slice(1));
  return given.has("fit") ? Object.fromEntries(given) : null;
}

function address(path, parameters) {
  return `${path}?${new URLSearchParams(Object.entries(parameters).filter(([, value]) => value !== null))}`;
}

function showLink(daemon) {
  const isLive = Boolean(daemon?.connected);
  const problem = daemon ? `Not connected: ${daemon.problem}.` : "The dashboard's server doesn't answer.";
  document.body.classList.toggle("offline", !isLive);
  byId("link").dataset.state = isLive ? "ok" : "lost";
  say("link", isLive ? "live" : "offline");
  say("banner", isLive ? "" : `${problem} ${shown ? "What you see is out of date. " : ""}Still trying…`);
}

async function onList(answer) {
  showLink(answer?.body.daemon);
  if (!answer?.ok) return;
  const first = answer.body.fits.find((fit) => fit.total);
  if (!selection() && first) location.replace(linkTo(first.fit, first.keys[0].key));
  if (!selection()) say("empty", answer.body.daemon.connected ? "Waiting for the first samples." : "");
  showList(answer.body, filter, selection());
}

async function onView(answer) {
  if (!answer?.ok) {
    const { fit, key } = selection();
    const isCurrent = shown?.result.fit === fit && (key === undefined || shown.result.key === key);
    if (answer && answer.status !== 503) clear(`Nothing to show: ${answer.body.error}.`);
    else if (!isCurrent) clear("");
    return;
  }
  const view = answer.body;
  if (selection().key === undefined) location.replace(linkTo(view.result.fit, view.result.key));
  const isSameKey = shown?.result.fit === view.result.fit && shown.result.key === view.result.key;
  // A lost daemon has no samples to give, so the last ones stay.
  if (isSameKey && !view.samples && shown.samples && view.result.run === shown.result.run) {
    if (view.result.seq === shown.result.seq || !view.daemon.connected) return;
  }
  if (JSON.stringify(view) === JSON.stringify(shown)) return;
  shown = view;
  say("empty", "");
  await showView(structuredClone(view));
}

function clear(message) {
  shown = null;
  byId("view").hidden = true;
  say("empty", message);
}

const refreshList = poll(() => address("keys", filter), LIST_MS, onList);
const refreshView = poll(() => selection() && address("view", selection()), VIEW_MS, onView);

function refilter(change) {
  Object.assign(filter, { limit: KEYS_AT_FIRST }, change);
  refreshList();
}

addEventListener("hashchange", () => {
  refreshView();
  refreshList();
});
byId("search").addEventListener("input", (event) => refilter({ search: event.target.value }));
byId("states").addEventListener("click", (event) => {
  const state = event.target.closest("button")?.dataset.state;
  if (state) refilter({ status: state === filter.status ? null : state });
});
byId("fits").addEventListener("click", (event) => {
  if (event.target.closest("button")) refilter({ limit: filter.limit + MORE_KEYS });
});
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => shown && showView(structuredClone(shown)));

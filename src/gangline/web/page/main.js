// Listening: to the server, the filter, the address and the keyboard.

import { byId, setNotice, setText } from "./dom.js";
import { tickClocks } from "./jobs.js";
import { listen } from "./link.js";
import { clearPanel, pausePanel } from "./panel.js";
import { followPast } from "./past.js";
import { addressOf, readAddress } from "./address.js";
import { draw, rewind } from "./view.js";

const filter = byId("filter");
const panel = byId("panel");
let state = null;
let listening = null;
let chosen = {};
let cameFrom = null;
let wasLost = false;

function redraw() {
  if (state) draw(state, filter.value, chosen);
}

function showLink({ trouble, user }) {
  setText(byId("link"), trouble ? "Out of date" : "Live");
  byId("link").className = trouble ? "lost" : "live";
  setNotice(byId("trouble"), trouble);
  if (user) setNotice(byId("user"), user);
  // What was asked during the trouble may never be answered.
  if (wasLost && !trouble) askAgain();
  wasLost = Boolean(trouble);
}

function askAgain() {
  pausePanel();
  followPast(chosen.view, filter.value);
  redraw();
}

// A browser allows few connections to one server, so a tab that nobody looks at gives up its own.
function connect() {
  listening?.abort();
  if (document.hidden) return;
  listening = new AbortController();
  const take = (latest) => {
    state = latest;
    redraw();
  };
  listen(listening.signal, take, showLink);
}

function choose() {
  const before = chosen;
  chosen = readAddress();
  const [wasOpen, isOpen] = [!panel.hidden, Boolean(chosen.job || chosen.node)];
  if (isOpen && !panel.contains(document.activeElement)) cameFrom = document.activeElement;
  panel.hidden = !isOpen;
  for (const link of byId("views").children) {
    link.ariaCurrent = link.dataset.view === chosen.view ? "page" : null;
    byId(link.dataset.view).hidden = link.dataset.view !== chosen.view;
  }
  if (before.view !== chosen.view) followPast(chosen.view, filter.value);
  clearPanel();
  redraw();
  if (isOpen) byId("title").focus();
  else if (wasOpen) (cameFrom?.isConnected ? cameFrom : filter).focus();
}

function close() {
  history.pushState(null, "", addressOf() || location.pathname);
  choose();
}

document.addEventListener("keydown", (event) => {
  if (event.target === filter && (event.key !== "Escape" || filter.value)) return;
  if (event.key === "Escape" && !panel.hidden) close();
  if (event.key === "/" && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    filter.focus();
    filter.select();
  }
});
filter.addEventListener("input", () => {
  rewind();
  redraw();
  followPast(chosen.view, filter.value);
});
for (const choice of document.querySelectorAll("main select")) {
  choice.addEventListener("change", () => followPast(chosen.view, filter.value));
}
byId("close").addEventListener("click", close);
window.addEventListener("hashchange", choose);
document.addEventListener("visibilitychange", connect);
setInterval(tickClocks, 1000);
choose();
connect();

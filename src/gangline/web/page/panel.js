// The side panel, about one job or one node.

import { opener } from "./address.js";
import { byId, element, setNotice, setText } from "./dom.js";
import { fillJob } from "./jobs.js";
import { poll } from "./link.js";
import { List } from "./list.js";
import { roomOn } from "./nodes.js";
import { amount, count, dotted, duration, resourceName, when } from "./words.js";

const PARTS = ["residents", "pods", "attempts", "output"];

const pods = new List(byId("pods"), { size: 12, fill: fillEntry });
const attempts = new List(byId("attempts"), { size: 12, fill: fillEntry });
const residents = new List(byId("residents"), { size: 25, fill: fillJob, open: opener("job") });
const speaker = byId("speaker");
let polling = null;
let reading = null;
let recalled = null;
let shownJob = null;

speaker.addEventListener("change", () => {
  byId("log").replaceChildren();
  readLog();
});

// Stops asking. The next drawing asks again.
export function pausePanel() {
  polling?.abort();
  reading?.abort();
  polling = recalled = null;
}

export function clearPanel() {
  pausePanel();
  for (const id of [...PARTS, "problem"]) byId(id).hidden = true;
  for (const id of ["facts", "log", "speaker", "title", "subtitle"]) byId(id).replaceChildren();
  for (const list of [pods, attempts, residents]) list.rewind();
}

export function showGone(kind) {
  clearPanel();
  setText(byId("title"), `No such ${kind}`);
  setNotice(byId("problem"), `This ${kind} no longer exists, or is not among those that you may see.`);
}

// A job that is not listed may have been deleted, and is in history a moment after that.
export function showPast(uid) {
  if (recalled === uid) return;
  showGone("job");
  if (!/^[-0-9a-f]+$/.test(uid)) return;
  [recalled, polling] = [uid, new AbortController()];
  const show = (found) => {
    polling.abort();
    showTitle(found.job);
    showDetails(found);
  };
  poll(`history/${uid}`, polling.signal, show, () => {});
}

function showTitle(job) {
  setText(byId("title"), job.name);
  setText(byId("subtitle"), dotted(job.kind, job.namespace, job.state));
}

export function showNode(node, jobs) {
  const room = Object.entries(node.room).map(
    ([name, [free, all]]) => `${resourceName(name)}: ${amount(name, free)} of ${amount(name, all)} available`,
  );
  const others = node.gpus.others && `Other pods take ${count(node.gpus.others, "GPU")}.`;
  setText(byId("title"), node.name);
  setText(byId("subtitle"), dotted("Node", node.place));
  setNotice(byId("problem"), "");
  const quarantine = node.quarantinedUntil && [
    `It is quarantined until ${when(Date.parse(node.quarantinedUntil) / 1000)}, for these jobs in a row:`,
    ...(node.evidence ?? []),
    `gangline nodes --release ${node.name} ends that.`,
  ].join("\n");
  showFacts([["", roomOn(node)], ...[...room, others].map((line) => ["quiet", line]), ["", quarantine]]);
  byId("residents").hidden = false;
  residents.show(jobs, "No job runs here.");
}

export function showJob(job) {
  if (recalled) clearPanel();
  showTitle(job);
  if (polling) return;
  polling = new AbortController();
  poll(`jobs/${job.uid}`, polling.signal, showDetails, (text) => setNotice(byId("problem"), text));
  shownJob = job.uid;
  readLog();
}

function readLog() {
  reading?.abort();
  reading = new AbortController();
  const query = new URLSearchParams({ pod: speaker.value });
  poll(`jobs/${shownJob}/log?${query}`, reading.signal, showLog, (note) => setNotice(byId("silent"), note));
}

function showDetails(found) {
  setNotice(byId("problem"), "");
  const lines = found.explanation.filter((line) => line !== found.firstFailure);
  showFacts([
    ...lines.map((line) => (line.startsWith("  ") ? ["quiet", aside(line)] : ["", line])),
    ["failure", found.firstFailure],
  ]);
  byId("pods").hidden = false;
  pods.show(found.pods.map(podEntry), found.noPods);
  byId("attempts").hidden = !found.attempts.length;
  attempts.show(found.attempts.map(attemptEntry).reverse(), "");
}

// The command line sets these lines in columns.
const aside = (line) => line.trim().replace(/^(quota|nodes) {2,}/, (_, of) => (of === "quota" ? "Flavor " : "Nodes, "));

// Lines that are as they were stay in place, so that their text can be selected and copied.
function showFacts(facts) {
  const box = byId("facts");
  const lines = facts.filter(([, text]) => text).map(([kind, text]) =>
    element("p", kind, kind === "failure" && element("b", "", "First failure"), text),
  );
  lines.forEach((line, at) => {
    const old = box.children[at];
    if (!old) box.append(line);
    else if (!old.isEqualNode(line)) old.replaceWith(line);
  });
  while (box.children.length > lines.length) box.lastChild.remove();
}

function podEntry({ name, podSet, node, state, restarts, message }) {
  return { key: name, state, about: dotted(podSet, node, restarts && count(restarts, "restart")), message };
}

function attemptEntry({ attempt, granted, ended, outcome, message, nodes = [] }) {
  const length = outcome ? `lasted ${duration(ended - granted)}` : `${duration(ended - granted)} so far`;
  const about = dotted(new Date(granted * 1000).toLocaleString(), length, nodes.join(", "));
  return { key: `${attempt} ${granted}`, name: `Attempt ${attempt}`, state: outcome, about, message };
}

function fillEntry(row, { key, name = key, state, about, message }) {
  const tone = ["Ready", "Succeeded"].includes(state) ? state : /Failed|Error|OOM|BackOff/.test(state) ? "Failed" : "";
  row.className = "entry";
  row.replaceChildren(
    element("div", "spread", element("span", "", name), state && element("span", `tag ${tone}`, state)),
    element("div", "quiet", about),
    message && element("div", "why", message),
  );
}

function showLog({ lines, note, pod, pods: choices }) {
  const log = byId("log");
  const atEnd = log.scrollTop + log.clientHeight >= log.scrollHeight - 4;
  byId("output").hidden = false;
  offerPods(choices, pod);
  setNotice(byId("silent"), note || (lines.length ? "" : "Nothing has been printed."));
  log.hidden = !lines.length;
  // Someone who has scrolled back is reading, and the lines must not move.
  if (!atEnd) return;
  setText(log, lines.join("\n"));
  log.scrollTop = log.scrollHeight;
}

function offerPods(names, shown) {
  const wanted = speaker.value;
  const own = wanted ? "The job’s own" : dotted("The job’s own", shown);
  const choices = [["", own], ...[...new Set([...names, wanted])].filter(Boolean).map((name) => [name, name])];
  speaker.hidden = choices.length < 3 && !wanted;
  if (speaker.textContent === choices.map(([, text]) => text).join("")) return;
  speaker.replaceChildren(...choices.map(([value, text]) => new Option(text, value, false, value === wanted)));
}

// The side panel, about one job or one node.

import { byId, element, setNotice, setText } from "./dom.js";
import { fillJob } from "./jobs.js";
import { List } from "./list.js";
import { roomOn } from "./nodes.js";
import { amount, count, dotted, duration, resourceName } from "./words.js";

const POLL_MS = 2000;
const PARTS = ["residents", "pods", "attempts", "output"];

const pods = new List(byId("pods"), { size: 12, fill: fillEntry });
const attempts = new List(byId("attempts"), { size: 12, fill: fillEntry });
const residents = new List(byId("residents"), {
  size: 25,
  fill: fillJob,
  open: (uid) => (location.hash = `job/${uid}`),
});
let polling = null;
let recalled = null;

export function clearPanel() {
  polling?.abort();
  polling = recalled = null;
  for (const id of [...PARTS, "problem"]) byId(id).hidden = true;
  for (const id of ["facts", "log", "title", "subtitle"]) byId(id).replaceChildren();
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
  setText(byId("subtitle"), "Node");
  setNotice(byId("problem"), "");
  showFacts([["", roomOn(node)], ...[...room, others].map((line) => ["quiet", line])]);
  byId("residents").hidden = false;
  residents.show(jobs, "No job runs here.");
}

export function showJob(job) {
  if (recalled) clearPanel();
  showTitle(job);
  if (polling) return;
  polling = new AbortController();
  poll(`jobs/${job.uid}`, polling.signal, showDetails, (text) => setNotice(byId("problem"), text));
  poll(`jobs/${job.uid}/log`, polling.signal, showLog, (text) => showLog([`(${text})`]));
}

async function poll(path, signal, show, complain) {
  while (!signal.aborted) {
    const began = performance.now();
    try {
      if (!document.hidden) {
        const reply = await fetch(path, { signal });
        if (reply.ok) show(await reply.json());
        else complain(await reply.text());
      }
    } catch {
      if (!signal.aborted) complain("The dashboard’s server does not answer.");
    }
    // An answer that is slow to make is asked for less often.
    await new Promise((done) => setTimeout(done, Math.max(POLL_MS, 2 * (performance.now() - began))));
  }
}

function showDetails(found) {
  setNotice(byId("problem"), "");
  const lines = found.explanation.filter((line) => line !== found.firstFailure);
  showFacts([
    ...lines.map((line) => (line.startsWith("  ") ? ["quiet", aside(line)] : ["", line])),
    ["failure", found.firstFailure],
  ]);
  byId("pods").hidden = false;
  pods.show(found.pods.map(podEntry), "It has no pods now.");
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
  const about = dotted(new Date(granted * 1000).toLocaleString(), `lasted ${duration(ended - granted)}`, nodes.join(", "));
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

function showLog(lines) {
  const log = byId("log");
  const atEnd = log.scrollTop + log.clientHeight >= log.scrollHeight - 4;
  byId("output").hidden = false;
  // Someone who has scrolled back is reading, and the lines must not move.
  if (!atEnd) return;
  setText(log, lines.length ? lines.join("\n") : "Nothing has been printed.");
  log.scrollTop = log.scrollHeight;
}

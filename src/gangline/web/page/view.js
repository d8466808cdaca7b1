// Drawing the whole page from the server's state, the filter and what is chosen.

import { opener } from "./address.js";
import { colourOf, shareColours } from "./colours.js";
import { byId, setNotice, setText } from "./dom.js";
import { fillJob, runs, textOf, waits } from "./jobs.js";
import { List } from "./list.js";
import { fillNode, roomOn, tileOf, unusedGpus } from "./nodes.js";
import { showGone, showJob, showNode, showPast } from "./panel.js";
import { fillQueue } from "./queues.js";
import { drawTimeline } from "./timeline.js";
import { count, dotted, matcher, number } from "./words.js";

const MOST_NAMED_NODES = 60;
const LIMITS =
  "You may not read the whole cluster, so this shows only your own jobs, without nodes. " +
  "Reasons and places are as the controller last stored them. The role gangline-administrator shows the rest.";
const NOTHING = "No namespace that has jobs or a queue is open to you. Ask an administrator for the role view in yours.";

const jobList = (id, size) => new List(byId(id), { size, fill: fillJob, open: opener("job") });
const lists = {
  queues: new List(byId("queues"), { size: 8, fill: fillQueue }),
  waiting: jobList("waiting", 15),
  running: jobList("running", 15),
  rest: jobList("rest", 5),
  nodes: new List(byId("nodes"), { size: 1000, fill: fillNode, open: opener("node") }),
};

const compare = (a, b) => (a < b ? -1 : a > b ? 1 : 0);
const inLine = (a, b) =>
  compare(a.queue, b.queue) ||
  compare(a.place ?? Infinity, b.place ?? Infinity) ||
  b.priority - a.priority ||
  a.since - b.since;

export function rewind() {
  for (const list of Object.values(lists)) list.rewind();
}

export function draw(state, filter, chosen) {
  const [matches, filtered] = [matcher(filter), Boolean(filter.trim())];
  const found = filtered ? state.jobs.filter((job) => matches(textOf(job))) : state.jobs;
  const jobs = new Map(state.jobs.map((job) => [job.uid, job]));
  const placed = (state.nodes ?? []).flatMap((node) => Object.keys(node.gpus.jobs));
  shareColours(new Set([...state.jobs.filter(runs).map((job) => job.uid), ...placed]));

  const scene = {
    state,
    jobs,
    found,
    chosen,
    filtered,
    matches,
    none: (text) => (filtered ? "Nothing matches the filter." : text),
    row: (job) => ({ ...job, key: job.uid, colour: colourOf(job.uid), chosen: job.uid === chosen.job }),
  };
  const parts = { now: [drawQueues, drawJobs, drawNodes], timeline: [drawTimeline] }[chosen.view] ?? [];
  for (const part of [drawHeader, ...parts, drawPanel]) part(scene);
}

function drawHeader({ state: { namespaces, jobs, nodes } }) {
  const sum = (of) => (nodes ?? []).reduce((total, node) => total + of(node.gpus), 0);
  const total = sum((gpus) => gpus.total);
  const quarantined = (nodes ?? []).filter((node) => node.quarantinedUntil).length;
  const summary = dotted(
    !namespaces ? "All namespaces" : namespaces.length === 1 ? `Namespace ${namespaces}` : count(namespaces.length, "namespace"),
    `${number(jobs.filter(runs).length)} running`,
    `${number(jobs.filter(waits).length)} waiting`,
    total && `${number(total - sum(unusedGpus))} of ${count(total, "GPU")} in use`,
    quarantined && `${count(quarantined, "node")} quarantined`,
  );
  setText(byId("summary"), summary);
  setNotice(byId("limits"), nodes ? "" : namespaces.length ? LIMITS : NOTHING);
}

function drawQueues({ state, found, matches, none }) {
  const wanted = new Set(found.map((job) => job.queue));
  const shown = state.queues.filter(({ name, inactive }) => wanted.has(name) || matches(`${name} ${inactive}`));
  const ifNone = state.nodes ? "There are no queues, so jobs wait only for nodes." : "No queue to show.";
  const flavored = new Set(state.queues.flatMap(({ meters }) => meters.map(({ flavor }) => flavor))).size > 1;
  lists.queues.show(shown.map((card) => ({ ...card, key: card.name, flavored })), none(ifNone));
}

function drawJobs({ found, row, none }) {
  const rest = found.filter((job) => !runs(job) && !waits(job));
  const rank = (job) => ["Suspended", "Scheduled"].indexOf(job.state);
  rest.sort((a, b) => rank(b) - rank(a) || (b.finished ?? b.since) - (a.finished ?? a.since));
  lists.waiting.show(found.filter(waits).sort(inLine).map(row), none("No job waits."));
  lists.running.show(found.filter(runs).map(row), none("No job runs."));
  lists.rest.show(rest.map(row), none("None."));
}

function drawNodes({ state, jobs, found, chosen, filtered, matches, none }) {
  byId("nodes").hidden = !state.nodes;
  const wanted = new Set(found.map((job) => job.uid));
  const named = (node) => !filtered || matches(`${node.name} ${node.state} ${node.place ?? ""} ${roomOn(node)}`);
  const shown = (state.nodes ?? []).filter(
    (node) => named(node) || Object.keys(node.gpus.jobs).some((uid) => wanted.has(uid)),
  );
  shown.sort(byName);
  const dense = shown.length > MOST_NAMED_NODES;
  const alone = colourOf(chosen.job) && chosen.job;
  const tiles = shown.map((node) => {
    const lit = (uid) => (alone ? uid === alone : wanted.has(uid) || named(node));
    return tileOf(node, { jobs, lit, dense, chosen: chosen.node });
  });
  byId("nodes").classList.toggle("dense", dense);
  lists.nodes.show(tiles, none("The cluster has no nodes."));
}

const collator = new Intl.Collator("en", { numeric: true });
const byName = (a, b) => collator.compare(a.name, b.name);

function drawPanel({ state, jobs, chosen, row }) {
  if (chosen.job) {
    if (jobs.has(chosen.job)) showJob(jobs.get(chosen.job));
    else showPast(chosen.job);
  } else if (chosen.node) {
    const node = state.nodes?.find(({ name }) => name === chosen.node);
    const resident = ([uid, gpus]) => ({ ...row(jobs.get(uid)), here: shareOf(jobs.get(uid), gpus) });
    if (node) showNode(node, Object.entries(node.gpus.jobs).map(resident));
    else showGone("node");
  }
}

function shareOf(job, gpus) {
  if (gpus === job.gpus) return gpus ? count(gpus, "GPU") : "no GPUs";
  return `${number(gpus)} of its ${count(job.gpus, "GPU")}`;
}

// Drawing the whole page from the server's state, the filter and what is chosen.

import { colourOf, shareColours } from "./colours.js";
import { byId, setNotice, setText } from "./dom.js";
import { fillJob } from "./jobs.js";
import { List } from "./list.js";
import { fillNode, freeGpus, tileOf } from "./nodes.js";
import { showGone, showJob, showNode, showPast } from "./panel.js";
import { fillQueue } from "./queues.js";
import { count, dotted, number } from "./words.js";

const MOST_NAMED_NODES = 60;
const LIMITS =
  "You may not read the whole cluster, so this shows one namespace, without nodes. " +
  "Reasons and places are as the controller last stored them. The role gangline-administrator shows the rest.";

const opener = (kind) => (key) => (location.hash = `${kind}/${key}`);
const jobList = (id, size) => new List(byId(id), { size, fill: fillJob, open: opener("job") });
const lists = {
  queues: new List(byId("queues"), { size: 8, fill: fillQueue }),
  waiting: jobList("waiting", 15),
  running: jobList("running", 15),
  rest: jobList("rest", 5),
  nodes: new List(byId("nodes"), { size: 1000, fill: fillNode, open: opener("node") }),
};

const runs = (job) => job.state === "Running" || job.state === "Starting";
const waits = (job) => job.state === "Waiting";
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
  const words = filter.toLowerCase().split(/\s+/).filter(Boolean);
  const matches = (text) => words.every((word) => text.toLowerCase().includes(word));
  const found = state.jobs.filter((job) => !words.length || matches(textOf(job)));
  const jobs = new Map(state.jobs.map((job) => [job.uid, job]));
  const placed = (state.nodes ?? []).flatMap((node) => Object.keys(node.gpus.jobs));
  shareColours(new Set([...state.jobs.filter(runs).map((job) => job.uid), ...placed]));

  const scene = {
    state,
    jobs,
    found,
    chosen,
    matches,
    none: (text) => (words.length ? "Nothing matches the filter." : text),
    row: (job) => ({ ...job, key: job.uid, colour: colourOf(job.uid), chosen: job.uid === chosen.job }),
  };
  for (const part of [drawHeader, drawQueues, drawJobs, drawNodes, drawPanel]) part(scene);
}

function textOf({ namespace, name, kind, queue, state, reason, user, owner }) {
  return `${namespace}/${name} ${kind} ${queue} ${state} ${reason} ${user} ${owner}`;
}

function drawHeader({ state: { namespace, jobs, nodes } }) {
  const sum = (of) => (nodes ?? []).reduce((total, node) => total + of(node.gpus), 0);
  const total = sum((gpus) => gpus.total);
  const summary = dotted(
    namespace ? `Namespace ${namespace}` : "All namespaces",
    `${number(jobs.filter(runs).length)} running`,
    `${number(jobs.filter(waits).length)} waiting`,
    total && `${number(total - sum(freeGpus))} of ${count(total, "GPU")} in use`,
  );
  setText(byId("summary"), summary);
  setNotice(byId("limits"), nodes ? "" : LIMITS);
}

function drawQueues({ state, found, matches, none }) {
  const cards = new Map(state.queues.map((each) => [each.name, { ...each, key: each.name, running: 0, waiting: 0 }]));
  for (const job of state.jobs) {
    const card = cards.get(job.queue);
    if (card && runs(job)) card.running += 1;
    if (card && waits(job)) card.waiting += 1;
  }
  const wanted = new Set(found.map((job) => job.queue));
  const shown = [...cards.values()].filter(({ name }) => wanted.has(name) || matches(name));
  lists.queues.show(shown, none(state.nodes ? "There are no queues, so jobs wait only for nodes." : "No queue to show."));
}

function drawJobs({ found, row, none }) {
  const rest = found.filter((job) => !runs(job) && !waits(job));
  rest.sort((a, b) => (b.state === "Suspended") - (a.state === "Suspended") || b.since - a.since);
  lists.waiting.show(found.filter(waits).sort(inLine).map(row), none("No job waits."));
  lists.running.show(found.filter(runs).map(row), none("No job runs."));
  lists.rest.show(rest.map(row), none("None."));
}

function drawNodes({ state, jobs, found, chosen, matches, none }) {
  byId("nodes").hidden = !state.nodes;
  const wanted = new Set(found.map((job) => job.uid));
  const named = (node) => matches(`${node.name} ${node.state}`);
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
    if (node) showNode(node, Object.keys(node.gpus.jobs).map((uid) => row(jobs.get(uid))));
    else showGone("node");
  }
}

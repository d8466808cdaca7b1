// A job's row in a list.

import { element, styled } from "./dom.js";
import { age, count, dotted, when } from "./words.js";

export const runs = (job) => ["Running", "Starting", "Unknown"].includes(job.state);
export const waits = (job) => job.state === "Waiting";

function wordsOf(job) {
  return {
    size: job.here ?? dotted(job.gpus && count(job.gpus, "GPU"), job.pods && count(job.pods, "pod")),
    about: dotted(
      job.user,
      job.queue && `Queue ${job.queue}`,
      job.priority && `priority ${job.priority}`,
      job.owner || job.kind,
      job.namespace,
    ),
    tag: job.held ? "room held" : "",
    start: prospects(job),
    ended: job.finished ? when(job.finished) : "",
  };
}

// All that a row shows, and the names that the command line takes.
const texts = new WeakMap();
export function textOf(job) {
  if (!texts.has(job)) {
    const { namespace, kind, name, state, reason = "", message = "" } = job;
    const titles = [`${namespace}/${name}`, `${namespace}/${kind}/${name}`];
    texts.set(job, [...titles, state, reason, message, ...Object.values(wordsOf(job))].join(" "));
  }
  return texts.get(job);
}

export function fillJob(row, job) {
  const { size, about, tag, start, ended } = wordsOf(job);
  const mark = job.colour
    ? styled(element("i", "swatch"), { "--colour": job.colour })
    : waits(job) && job.place && String(job.place);
  const clock = ended ? element("span", "quiet ended", ended) : element("span", "quiet clock", age(job.since));
  if (!ended) clock.dataset.since = job.since;
  const name = element(
    "span",
    "name",
    element("b", "", job.name),
    !["Running", "Waiting"].includes(job.state) && element("span", `tag ${job.state}`, job.state),
    tag && element("span", "tag kept", tag),
  );
  row.className = "job";
  row.ariaCurrent = String(Boolean(job.chosen));
  row.replaceChildren(
    element("span", "mark", mark),
    name,
    element("span", "size", size),
    element("span", "about quiet", about),
    clock,
    ...[job.message && element("span", "why", job.message), start && element("span", "why start", start)].filter(Boolean),
  );
}

// As times of day, which stay true while the page stands still.
function prospects({ expected, latest }) {
  return dotted(expected && `Expected to start ${when(expected)}`, latest && `at the latest ${when(latest)}`);
}

export function tickClocks() {
  for (const clock of document.querySelectorAll(".clock")) clock.firstChild.data = age(clock.dataset.since);
}

// A job's row in a list.

import { element, styled } from "./dom.js";
import { age, count, dotted, when } from "./words.js";

export const hasEnded = (job) => job.state === "Succeeded" || job.state === "Failed";

export function fillJob(row, job) {
  const mark = job.colour
    ? styled(element("i", "swatch"), { "--colour": job.colour })
    : job.state === "Waiting" && job.place && String(job.place);
  const clock = !hasEnded(job) && element("span", "quiet clock", age(job.since));
  if (clock) clock.dataset.since = job.since;
  const size = dotted(job.gpus && count(job.gpus, "GPU"), job.pods && count(job.pods, "pod"));
  const about = dotted(
    job.queue && `Queue ${job.queue}`,
    job.priority && `priority ${job.priority}`,
    job.owner || job.kind,
    job.namespace,
    job.user,
  );
  const name = element(
    "span",
    "name",
    element("b", "", job.name),
    !["Running", "Waiting"].includes(job.state) && element("span", `tag ${job.state}`, job.state),
    job.held && element("span", "tag kept", job.reason === "WaitingForQuota" ? "quota held" : "room held"),
  );
  row.className = "job";
  row.ariaCurrent = String(job.chosen);
  row.replaceChildren(
    element("span", "mark", mark),
    name,
    element("span", "size", size),
    element("span", "about quiet", about),
    clock || "",
    job.message && element("span", "why", job.message),
    (job.expected || job.latest) && element("span", "why start", prospects(job)),
  );
}

// As times of day, which stay true while the page stands still.
function prospects({ expected, latest }) {
  return dotted(expected && `Expected to start ${when(expected)}`, latest && `at the latest ${when(latest)}`);
}

export function tickClocks() {
  for (const clock of document.querySelectorAll(".clock")) clock.firstChild.data = age(clock.dataset.since);
}

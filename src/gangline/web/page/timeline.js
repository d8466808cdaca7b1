// Running jobs, planned starts and reservations, as bars along one axis of time.

import { opener } from "./address.js";
import { colourOf } from "./colours.js";
import { byId, element, styled } from "./dom.js";
import { runs } from "./jobs.js";
import { List } from "./list.js";
import { count, dotted, number, when } from "./words.js";

const HOUR = 3600;
const SPANS = [1, 3, 6, 12, 24, 48, 72, 168].map((hours) => hours * HOUR);
const PARTS = 4; // The first is the past.

const lists = {
  reserved: new List(byId("reserved"), { size: 10, fill: fillBar }),
  lasting: new List(byId("lasting"), { size: 20, fill: fillBar, open: opener("job") }),
  planned: new List(byId("planned"), { size: 20, fill: fillBar, open: opener("job") }),
};

export function drawTimeline({ state, found, matches, none }) {
  const now = Math.floor(Date.now() / 60000) * 60;
  const reserved = state.reservations.filter(({ name, end }) => end > now && matches(name)).map(reservationBar);
  const lasting = found.filter(runs).map(runningBar).sort((a, b) => (a.to ?? 1e99) - (b.to ?? 1e99));
  const planned = found.filter((job) => job.expected || job.latest).map(plannedBar).sort((a, b) => a.from - b.from);
  const furthest = [...reserved, ...lasting, ...planned].reduce((most, bar) => Math.max(most, bar.to ?? bar.from), now);
  const ahead = SPANS.find((span) => now + span >= furthest) ?? SPANS.at(-1);
  const step = ahead / (PARTS - 1);
  const at = (time) => Math.min(100, Math.max(0, (100 * (time - now + step)) / (PARTS * step)));
  const placed = (bar) => ({ ...bar, from: at(bar.from), to: at(bar.to ?? Infinity), endless: !bar.to, mark: bar.mark && at(bar.mark) });

  const ticks = Array.from({ length: PARTS }, (_, part) => (part === 1 ? "Now" : when(now + (part - 1) * step)));
  byId("axis").replaceChildren(...ticks.map((text) => element("span", "", text)));
  const unplanned = found.filter((job) => job.state === "Waiting").length - planned.length;
  byId("unplanned").textContent = unplanned ? `No start is known for ${count(unplanned, "waiting job")}. Open one to see why.` : "";
  byId("reserved").hidden = !state.nodes;
  lists.reserved.show(reserved.map(placed), none("No node is reserved."));
  lists.lasting.show(lasting.map(placed), none("No job runs."));
  lists.planned.show(planned.map(placed), none("No start is planned."));
}

const sizeOf = (job) => dotted(job.gpus && count(job.gpus, "GPU"), job.queue, job.user);

function runningBar(job) {
  const end = job.deadline ? `until ${when(job.deadline)}` : "no time limit";
  const about = dotted(sizeOf(job), end);
  return { key: job.uid, name: job.name, about, from: job.since, to: job.deadline, kind: "", colour: colourOf(job.uid) };
}

function plannedBar(job) {
  const from = job.expected ?? job.latest;
  const about = dotted(sizeOf(job), job.expected && `from ${when(job.expected)}`, job.latest && `${when(job.latest)} at the latest`);
  return { key: job.uid, name: job.name, about, from, to: job.limit && from + job.limit, kind: "plan", mark: job.latest };
}

function reservationBar({ name, start, end, nodes, queues }) {
  const about = dotted(`${number(nodes)} node${nodes === 1 ? "" : "s"} for ${queues.join(", ") || "maintenance"}`, `${when(start)} to ${when(end)}`);
  return { key: name, name, about, from: start, to: end, kind: "free held" };
}

function fillBar(row, { name, about, from, to, kind, colour, endless, mark }) {
  const bar = element("i", `cell ${kind}${endless ? " endless" : ""}`);
  styled(bar, { left: `${Math.min(from, 99)}%`, width: `${Math.max(to - from, 1)}%`, "--colour": colour ?? "" });
  row.className = "span";
  row.replaceChildren(
    element("span", "label", element("b", "", name), element("span", "quiet", about)),
    element("span", "track", bar, mark && styled(element("i", "latest"), { left: `${mark}%` })),
  );
}

// History and usage, which are asked for only while they are looked at.

import { opener } from "./address.js";
import { PALETTE } from "./colours.js";
import { byId, element, setNotice, setText, styled } from "./dom.js";
import { fillJob } from "./jobs.js";
import { poll } from "./link.js";
import { List } from "./list.js";
import { count, matcher, number } from "./words.js";

const EVERY_MS = 10000;
const TYPING_MS = 200;
const MOST_COLOURS = 8;
const DAY_MS = 86400000;

const ended = new List(byId("ended"), { size: 25, fill: fillJob, open: opener("job") });
const shares = new List(byId("shares"), { size: 25, fill: fillShare });
let following = null;

export function followPast(view, search) {
  following?.abort();
  setNotice(byId("unread"), "");
  if (view !== "history" && view !== "usage") return;
  const { signal } = (following = new AbortController());
  const days = byId(`${view}-days`).value;
  const query = new URLSearchParams(view === "history" ? { days, search } : { days });
  const show = (found) => {
    setNotice(byId("unread"), "");
    if (view === "history") showHistory(found, search);
    else showUsage(found, Number(days), matcher(search));
  };
  const complain = (text) => setNotice(byId("unread"), text);
  setTimeout(() => poll(`${view}?${query}`, signal, show, complain, EVERY_MS), TYPING_MS);
}

function showHistory({ jobs, total }, search) {
  const rows = jobs.map((job) => ({ ...job, key: job.uid }));
  ended.show(rows, search ? "Nothing matches the filter." : "No job has ended in that time.");
  setText(byId("cut"), total > jobs.length ? `These are the latest of ${count(total, "job")}. The filter searches them all.` : "");
}

function showUsage(all, days, matches) {
  const by = byId("usage-by").value;
  const rows = all.filter(({ queue, user }) => matches(`${queue} ${user}`));
  const totals = [...sums(rows, (row) => row[by])].sort((a, b) => b[1] - a[1]);
  const ranks = new Map(totals.map(([name], rank) => [name, Math.min(rank, MOST_COLOURS)]));
  const colour = (rank) => (rank < MOST_COLOURS ? PALETTE[rank] : "var(--other)");
  const byDay = Map.groupBy(rows, (row) => row.day);
  const most = Math.max(0, ...sums(rows, (row) => row.day).values());

  const dates = Array.from({ length: days }, (_, back) => new Date(Date.now() - back * DAY_MS).toISOString().slice(0, 10));
  const columns = dates.reverse().map((day) => {
    const parts = [...sums(byDay.get(day) ?? [], (row) => ranks.get(row[by]))].sort((a, b) => b[0] - a[0]);
    const column = element("div", "day", ...parts.map(([rank, hours]) =>
      styled(element("i"), { height: `${(100 * hours) / most}%`, "--colour": colour(rank) }),
    ));
    column.title = `${day}: ${hoursIn(parts.reduce((sum, [, hours]) => sum + hours, 0))}`;
    return column;
  });
  byId("chart").hidden = !rows.length;
  byId("days").replaceChildren(...columns);
  setText(byId("peak"), `The tallest day has ${hoursIn(most)}`);
  byId("dates").replaceChildren(element("span", "", dates[0]), element("span", "", `${dates.at(-1)}, in UTC`));
  const unnamed = by === "queue" ? "(no queue)" : "(unnamed)";
  const named = totals.map(([name, hours]) => ({ key: name, name: name || unnamed, hours, colour: colour(ranks.get(name)) }));
  shares.show(named, all.length ? "Nothing matches the filter." : "No GPU was held in that time.");
}

const hoursIn = (hours) => `${hours > 0 && hours < 0.1 ? "under 0.1" : number(hours)} GPU-hours`;

function sums(rows, keyOf) {
  const found = new Map();
  for (const row of rows) found.set(keyOf(row), (found.get(keyOf(row)) ?? 0) + row.hours);
  return found;
}

function fillShare(row, { name, hours, colour }) {
  const swatch = styled(element("i", "swatch"), { "--colour": colour });
  row.className = "entry spread";
  row.replaceChildren(element("span", "", swatch, ` ${name}`), element("span", "", hoursIn(hours)));
}

// A node's tile on the map.

import { colourOf } from "./colours.js";
import { element, styled } from "./dom.js";
import { count, dotted, number } from "./words.js";

const MOST_CELLS = 16;

export function unusedGpus({ total, jobs, others }) {
  return Math.max(0, Object.values(jobs).reduce((left, taken) => left - taken, total - others));
}

export function roomOn({ state, gpus, free, held, heldFor = [] }) {
  const kept = Math.min(gpus.reserved, gpus.total);
  return dotted(
    state !== "Ready" && state,
    gpus.total ? `${number(free)} of ${count(gpus.total, "GPU")} free` : "no GPUs",
    held && `${kept ? number(kept) : "room"} held for ${heldFor.join(", ") || "a waiting job"}`,
  );
}

// All that a tile's looks depend on. `lit(uid)` says whether a job stands out, or is dimmed.
export function tileOf(node, { jobs, lit, dense, chosen }) {
  const { gpus } = node;
  const runs = Object.entries(gpus.jobs).map(([uid, size]) => ({
    size,
    kind: lit(uid) ? "" : "dim",
    colour: colourOf(uid),
    title: jobs.get(uid).name,
  }));
  runs.push({ size: gpus.others, kind: "other" }, { size: unusedGpus(gpus), kind: "free" });
  const [free, all] = node.room.cpu ?? [0, 0];
  const cpus = [{ size: all - free, kind: "other" }, { size: free, kind: node.held ? "free held" : "free" }];
  return {
    key: node.name,
    label: dotted(node.name, roomOn(node)),
    note: node.state !== "Ready" ? node.state : gpus.total ? "" : "CPU",
    down: node.state !== "Ready" && node.state,
    held: node.held,
    runs: (gpus.total ? withHold(runs, gpus.reserved) : cpus).filter((run) => run.size > 0),
    cells: !dense && gpus.total > 0 && gpus.total <= MOST_CELLS,
    dense,
    chosen: node.name === chosen,
  };
}

// A hold takes the free GPUs, which come last, and then those that it still waits for.
function withHold(runs, reserved) {
  let unheld = runs.reduce((sum, run) => sum + run.size, -reserved);
  return runs.flatMap((run) => {
    const size = Math.max(0, Math.min(run.size, unheld));
    unheld -= size;
    return [{ ...run, size }, { ...run, size: run.size - size, kind: `${run.kind} held` }];
  });
}

export function fillNode(tile, { key, label, note, down, held, runs, cells, dense, chosen }) {
  const drawn = runs.flatMap((run) =>
    cells ? Array.from({ length: run.size }, () => cellOf(run, 1)) : cellOf(run, run.size),
  );
  tile.className = "node";
  tile.classList.toggle("down", Boolean(down));
  tile.classList.toggle("quarantined", down === "Quarantined");
  tile.classList.toggle("kept", held);
  tile.ariaCurrent = String(chosen);
  tile.ariaLabel = tile.title = label;
  tile.replaceChildren(
    dense ? "" : element("span", "spread", element("span", "", key), element("span", "quiet", note)),
    element("span", "cells", ...drawn),
  );
}

function cellOf({ kind, colour, title }, size) {
  const cell = styled(element("i", `cell ${kind}`), { "flex-grow": size, "--colour": colour ?? "" });
  if (title) cell.title = title;
  return cell;
}

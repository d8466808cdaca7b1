// Figures as people say them.

const format = new Intl.NumberFormat("en", { maximumFractionDigits: 1 });
const fine = new Intl.NumberFormat("en", { maximumFractionDigits: 3 });
const moments = new Intl.DateTimeFormat([], { month: "short", day: "numeric", hour: "numeric", minute: "2-digit" });
const UNITS = [["PiB", 2 ** 50], ["TiB", 2 ** 40], ["GiB", 2 ** 30], ["MiB", 2 ** 20], ["KiB", 2 ** 10]];
const SPANS = [["d", 86400], ["h", 3600], ["min", 60]];
const RESOURCES = new Map([["cpu", "CPU"], ["memory", "Memory"], ["nvidia.com/gpu", "GPU"]]);

export const number = (value) => format.format(value);
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
export const resourceName = (resource) => RESOURCES.get(resource) ?? resource;
export const dotted = (...parts) => parts.filter(Boolean).join(" · ");
export const age = (since) => duration(Date.now() / 1000 - since);
export const when = (time) => moments.format(Math.min(time * 1000, 8.64e15));

export function matcher(filter) {
  const words = filter.toLowerCase().split(/\s+/).filter(Boolean);
  return (text) => {
    const lower = text.toLowerCase();
    return words.every((word) => lower.includes(word));
  };
}

// To the thousandth, so that what passes a quota does not look equal to it.
export function amount(resource, value) {
  if (resource === "cpu") return fine.format(value / 1000);
  const unit = /^(memory|ephemeral-storage|hugepages-.*)$/.test(resource) && UNITS.find(([, size]) => value >= size);
  return unit ? `${fine.format(value / unit[1])} ${unit[0]}` : number(value);
}

export function duration(seconds) {
  const [unit, size] = SPANS.find(([, size]) => seconds >= 2 * size) ?? ["s", 1];
  return `${Math.max(0, Math.floor(seconds / size))} ${unit}`;
}

// What is chosen lives in the address, as #[VIEW/]job/UID, so that Back and bookmarks work.

export function readAddress() {
  const [, view = "now", kind, key] = location.hash.match(/^#(timeline|history|usage)?\/?(?:(job|node)\/(.+))?$/) ?? [];
  return kind ? { view, [kind]: key } : { view };
}

export function addressOf(...parts) {
  const { view } = readAddress();
  const all = view === "now" ? parts : [view, ...parts];
  return all.length ? `#${all.join("/")}` : "";
}

export const opener = (kind) => (key) => (location.hash = addressOf(kind, key));

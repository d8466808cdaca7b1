// A colour for each job that holds room, which it keeps for as long as it does.

const HUES = [255, 165, 20, 305, 210, 130, 345, 280];
export const PALETTE = ["var(--deep)", "var(--pale)"].flatMap((tone) => HUES.map((hue) => `oklch(${tone} ${hue})`));
const given = new Map();

export const colourOf = (uid) => PALETTE[given.get(uid)];

export function shareColours(uids) {
  const uses = PALETTE.map(() => 0);
  for (const [uid, index] of given) {
    if (uids.has(uid)) uses[index] += 1;
    else given.delete(uid);
  }
  for (const uid of uids) {
    if (given.has(uid)) continue;
    const rarest = uses.indexOf(Math.min(...uses));
    given.set(uid, rarest);
    uses[rarest] += 1;
  }
}

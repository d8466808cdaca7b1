// A queue's card: its use of each resource against its quota.

import { element, styled } from "./dom.js";
import { amount, dotted, number, resourceName } from "./words.js";

export function fillQueue(card, { name, meters, running, waiting, inactive, flavored }) {
  const jobs = dotted(`${number(running)} running`, waiting && `${number(waiting)} waiting`);
  card.className = inactive ? "queue closed" : "queue";
  card.replaceChildren(
    element("div", "spread", element("h3", "", name), element("span", "quiet", jobs)),
    inactive && element("p", "inactive", `It admits nothing. ${inactive}`),
    ...meters.map((meter) => meterOf(meter, flavored)),
  );
}

function meterOf({ flavor, resource, used, quota }, flavored) {
  const label = element("span", "quiet", dotted(resourceName(resource), flavored && flavor));
  const borrowed = Math.max(0, used - quota);
  const part = (kind, value) =>
    value > 0 && styled(element("i", kind), { width: `${(100 * value) / Math.max(used, quota)}%` });
  const figures = element(
    "span",
    "",
    `${amount(resource, used)} of ${amount(resource, quota)}`,
    borrowed && element("span", "loan", `, ${amount(resource, borrowed)} borrowed`),
  );
  const bar = element("div", "bar", part("own", used - borrowed), part("borrowed", borrowed));
  return element("div", "meter", element("div", "spread", label, figures), bar);
}

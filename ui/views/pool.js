import { h, patch } from "../dom.js";
import { ask } from "../feed.js";
import { andMore, facts, heading, number, row, section } from "../parts.js";

/** Who has the slots of a pool, or of another limit. @param {Feed.Occupancy} slots */
export function holders({ size, taken, holders: jobs }) {
  const more = andMore("p", taken - jobs.length);
  const share = size === null ? "with no limit" : `of ${number(size)}`;
  return section(
    "Slots",
    [jobs.map((job) => row(job)), more],
    h("span.faint", null, `${number(taken)} taken ${share}`),
  );
}

/** @type {import("./index.js").View["mount"]} */
export function mount(root, id, signal) {
  return async () => {
    const { node, slots, rate, next } = await ask("page.pool", { id }, signal);
    patch(
      root,
      heading(node),
      facts([
        ["At once", slots.size],
        ["Starts", rate],
      ]),
      holders(slots),
      section(
        "Next in line",
        next.length ? next.map((job) => row(job)) : h("p.faint", null, "No job is waiting."),
      ),
    );
  };
}

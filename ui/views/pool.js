import { h, patch } from "../dom.js";
import { ask } from "../feed.js";
import { facts, heading, row, section } from "../parts.js";

/** @type {import("./index.js").View["mount"]} */
export function mount(root, id, signal) {
  return async () => {
    const { node, size, rate, next } = await ask("page.pool", { id }, signal);
    patch(
      root,
      heading(node),
      facts([
        ["At once", size],
        ["Starts", rate],
      ]),
      section(
        "Next in line",
        next.length ? next.map((job) => row(job)) : h("p.faint", null, "No job is waiting."),
      ),
    );
  };
}

import { h, patch } from "../dom.js";
import { ask } from "../feed.js";
import { heading, section } from "../parts.js";

/** @type {import("./index.js").View["mount"]} */
export function mount(root, id, signal) {
  return async () => {
    const { node, traceback } = await ask("page.crash", { id }, signal);
    patch(
      root,
      heading(node),
      section("Traceback", h("pre.block.traceback", { tabindex: 0 }, traceback)),
    );
  };
}

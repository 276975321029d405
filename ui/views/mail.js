import { h, patch } from "../dom.js";
import { ask } from "../feed.js";
import { ago, facts, heading, link, linked, section } from "../parts.js";

/** @param {Feed.Correspondent} who */
const named = ({ name, address }) => (address ? link(address, name) : name);

/** @type {import("./index.js").View["mount"]} */
export function mount(root, id, signal) {
  /** Its text may be a megabyte, and only a queued one's status can change. */
  let settled = false;
  return async () => {
    if (settled) return;
    const { node, sender, to, text, images } = await ask("page.mail", { id }, signal);
    settled = node.status !== "queued";
    patch(
      root,
      heading(node),
      facts([
        ["From", named(sender)],
        ["To", named(to)],
        ["Sent", ago(node.at)],
        ["Images", images || null],
      ]),
      section("Text", h("p.words", null, linked(text))),
    );
  };
}

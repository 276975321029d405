// The learner's queue. The agent's choice holds until the learner makes one at that revision.

import { recall, remember } from "./app.js";
import { h, patch } from "./dom.js";
import { icon, number } from "./parts.js";

/** @type {{ at: string, open: boolean } | null} */
let choice = null;

/** @param {HTMLElement} root @param {Feed.QueueView} queue */
export function drawQueue(root, queue) {
  const { items, sample } = queue;
  const at = `${queue.revision} ${queue.root}`;
  choice = recall("queue") ?? choice;
  const open = choice?.at === at ? choice.open : queue.expand;
  const choose = (/** @type {boolean} */ wanted) => {
    choice = { at, open: wanted };
    remember("queue", choice);
  };
  choose(open);
  const click = () => {
    choose(!open);
    drawQueue(root, queue);
  };
  const rows = items.map(({ name, verb, path, stale }) =>
    h(
      "li",
      { title: path },
      h("bdi", null, name),
      verb && [" ", h("bdi.faint", null, `(${verb})`)],
      stale && h("span.faint", null, ` (stale: ${stale})`),
    ),
  );
  patch(
    root,
    h(
      "button.twisty",
      { click, "aria-expanded": open, title: queue.root },
      icon("twisty"),
      `Next up (${number(items.length)})`,
      sample && h("strong.badge", null, "Sample data"),
    ),
    open && h("ol", null, rows),
  );
}

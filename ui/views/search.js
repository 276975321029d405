import { app } from "../app.js";
import { h, patch } from "../dom.js";
import { ask } from "../feed.js";
import { excerpt, number, row } from "../parts.js";

const AT_ONCE = 50;
const MOST = 500;

export const title = (/** @type {string} */ text) => `Search: ${text}`;

/** A search reads everything, so it runs when asked and not on each change. @type {import("./index.js").View["mount"]} */
export function mount(root, text, signal) {
  /** @type {Feed.Hit[]} */
  let hits = [];
  /** Null when all is searched. @type {Feed.Hits["before"] | undefined} */
  let before;
  let wanted = AT_ONCE;
  const again = () => {
    [hits, before, wanted] = [[], undefined, AT_ONCE];
    app.refresh();
  };
  const more = () => {
    wanted = hits.length + AT_ONCE;
    app.refresh();
  };
  const searching = () => before !== null && hits.length < wanted;
  const draw = () => {
    const found = `${number(hits.length)} found`;
    const older =
      hits.length < MOST
        ? h("button.text", { click: more }, "Search further back")
        : h("p.faint", null, "For more, use callboard search.");
    patch(
      root,
      h(
        "header.title",
        null,
        h("h1", null, title(text)),
        h("div.actions", null, h("button", { click: again }, "Search again")),
        h("p.summary", { role: "status" }, searching() ? "Searching…" : found),
      ),
      hits.map((hit) =>
        h(
          "div.hit",
          { "data-key": hit.node.id },
          row(hit.node),
          h("pre", null, h("span.faint", null, `${hit.where}  `), excerpt(hit.excerpt)),
        ),
      ),
      before !== null && !searching() && older,
    );
  };
  return async () => {
    while (searching()) {
      draw();
      const into = hits;
      const found = await ask(
        "store.search",
        { text, before: before ?? null, limit: AT_ONCE },
        signal,
      );
      if (into !== hits) continue;
      hits.push(...found.hits);
      before = found.before;
      draw();
    }
  };
}

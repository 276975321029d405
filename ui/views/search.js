import { app, linkTo } from "../app.js";
import { h, patch } from "../dom.js";
import { ask } from "../feed.js";
import { excerpt, number, row } from "../parts.js";

const AT_ONCE = 50;
const MOST = 500;

export const title = (/** @type {string} */ text) => `Search: ${text}`;

export const isQuery = () => true;

/**
 * A search reads everything, so it runs when asked and not on each change. It reads to the end, to
 * count, and keeps the first hits.
 * @type {import("./index.js").View["mount"]}
 */
export function mount(root, text, signal) {
  const begin = () => ({
    hits: /** @type {Feed.Hit[]} */ ([]),
    total: 0,
    /** Null when all is searched. @type {Feed.Hits["before"] | undefined} */
    before: undefined,
    shown: AT_ONCE,
    seq: app.tick.seq,
  });
  let search = begin();
  const again = () => {
    search = begin();
    app.refresh();
  };
  const more = () => {
    search.shown += AT_ONCE;
    draw();
  };
  const draw = () => {
    const { total, before, shown, seq } = search;
    const hits = search.hits.slice(0, shown);
    const found = before === null ? `${number(total)} found` : `Searching… ${number(total)} so far`;
    const rest =
      hits.length < MOST
        ? h("button.text", { click: more }, "Show more")
        : h("p.faint", null, "For more, use callboard search.");
    patch(
      root,
      h(
        "header.title",
        null,
        h("h1", null, title(text)),
        h("div.actions", null, h("button", { click: again }, "Search again")),
        h(
          "p.summary",
          { role: "status" },
          found,
          total > hits.length && `; these are the first ${hits.length}`,
          seq !== app.tick.seq && h("span.faint", null, "The store has changed since this search."),
        ),
      ),
      hits.map(drawHit),
      total > hits.length && rest,
    );
  };
  return async () => {
    draw();
    while (search.before !== null) {
      const into = search;
      const limit = into.total < AT_ONCE ? AT_ONCE : MOST;
      const found = await ask("store.search", { text, before: into.before ?? null, limit }, signal);
      into.hits.push(...found.hits.slice(0, MOST - into.hits.length));
      into.total += found.hits.length;
      into.before = found.before;
      draw();
    }
  };
}

/** @param {Feed.Hit} hit */
function drawHit(hit) {
  const address = hit.address ?? hit.node.id;
  return h(
    "div.hit",
    { "data-key": hit.node.id },
    row(hit.node, { props: { href: linkTo(address), "data-open": address } }),
    h("pre", null, h("span.faint", null, `${hit.where}  `), excerpt(hit.excerpt)),
  );
}

// A list of jobs of any length. Only the rows in view are asked for, and only they are in the DOM.

import { coalesced } from "./app.js";
import { h, patch } from "./dom.js";
import { ask, Refusal } from "./feed.js";
import { number, row, STATUSES, words } from "./parts.js";

const ROW_PX = 32;
const SPARE_ROWS = 15;
// Browsers cap an element's height. Past this, a pixel of scrolling covers more than a pixel of rows.
const TALLEST_PX = 8_000_000;

/**
 * @param {string} title @param {Feed.ListRows} query @param {AbortSignal} signal
 * @returns {{ element: HTMLElement, refresh: () => void }}
 */
export function jobList(title, query, signal) {
  let status = query.status ?? null;
  let total = 0;
  const rows = h("div.window");
  const space = h("div.space", null, rows);
  const count = h("span.faint", { role: "status" });

  const refresh = coalesced(async () => {
    const { scrollTop, clientHeight } = scroller;
    const stretch = Math.max(1, (total * ROW_PX - clientHeight) / (TALLEST_PX - clientHeight));
    const offset = Math.max(0, Math.floor((scrollTop * stretch) / ROW_PX) - SPARE_ROWS);
    const limit = Math.min(200, Math.ceil(innerHeight / ROW_PX) + 2 * SPARE_ROWS);
    const found = await ask("page.rows", { ...query, status, offset, limit }, signal).catch(
      (error) => {
        if (!(error instanceof Refusal)) throw error; // A refusal is shown by the view around us.
      },
    );
    if (!found) return;
    total = found.total;
    count.textContent = total ? number(total) : "none";
    space.style.height = `${Math.min(total * ROW_PX, TALLEST_PX)}px`;
    rows.style.top = `${offset * ROW_PX - scrollTop * (stretch - 1)}px`;
    patch(
      rows,
      found.rows.map((node) => row(node)),
    );
  });

  const scroller = h(
    "div.scroller",
    { scroll: refresh, tabindex: 0, role: "group", "aria-label": `List of ${title.toLowerCase()}` },
    space,
  );
  const choose = (/** @type {{ target: { value: any } }} */ event) => {
    status = event.target.value || null;
    scroller.scrollTop = 0;
    refresh();
  };
  const filter = h(
    "select",
    { "aria-label": "Show only", change: choose },
    h("option", { value: "" }, "Any status"),
    STATUSES.map((name) => h("option", { value: name, selected: name === status }, words(name))),
  );
  const head = h("div.heading", null, h("h2", null, title), count, filter);
  return { element: h("section.list", { "aria-label": title }, head, scroller), refresh };
}

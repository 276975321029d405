// Sessions, groups, jobs and waits in columns, with a line for each "owns" or "waits for".

import { h } from "../dom.js";
import { link, status } from "../parts.js";

const TITLES = ["Sessions", "Groups", "Jobs", "Waits"];
const [ROW, HEAD, GAP] = [34, 24, 6];

/** Widths are percentages, and heights pixels. @param {Feed.Graph} graph */
export function graph({ columns, edges }) {
  const filled = columns
    .map((nodes, index) => ({ nodes, title: TITLES[index] }))
    .filter(({ nodes }) => nodes.length);
  const width = (100 - GAP * (filled.length - 1)) / filled.length;
  const rows = Math.max(...filled.map(({ nodes }) => nodes.length));
  /** @type {Map<string, { x: number, y: number }>} */
  const places = new Map();
  const boxes = filled.flatMap(({ nodes, title }, column) => {
    const x = column * (width + GAP);
    const links = nodes.map((node, index) => {
      const y = HEAD + ((index + 0.5) * rows * ROW) / nodes.length;
      places.set(node.id, { x, y });
      const content = [status(node.status, true), h("span.label", null, node.label)];
      const style = `left:${x}%;width:${width}%;top:${y}px`;
      return link(node.id, content, {
        "data-key": node.id,
        style,
        title: `${node.id}: ${node.label}\n${node.detail}`,
      });
    });
    return [h("span.faint", { "data-key": title, style: `left:${x}%` }, title), ...links];
  });
  const lines = edges.flatMap(([source, target]) => {
    const [from, to] = [places.get(source), places.get(target)];
    if (!from || !to || from.x >= to.x) return [];
    const [left, bend] = [from.x + width, to.x - GAP];
    // A line that skips a column runs between the rows, and bends only in the last gap.
    const lane = bend > left + 1 ? HEAD + Math.round((from.y - HEAD) / ROW) * ROW : from.y;
    const curve = (/** @type {number} */ x, /** @type {number} */ a, /** @type {number} */ b) =>
      `C${x + GAP / 2} ${a} ${x + GAP / 2} ${b} ${x + GAP} ${b}`;
    const detour = bend > left + 1 ? `${curve(left, from.y, lane)}H${bend}` : "";
    return h("path", { d: `M${left} ${from.y}${detour}${curve(bend, lane, to.y)}` });
  });
  const height = HEAD + rows * ROW;
  const drawing = h(
    "svg",
    { viewBox: `0 0 100 ${height}`, preserveAspectRatio: "none", "aria-hidden": true },
    lines,
  );
  return h("div.sideways", null, h("div.graph", { style: `height:${height}px` }, drawing, boxes));
}

// Sessions, what they own and their waits in columns, with a line for each "owns" or "waits for".

import { h } from "../dom.js";
import { link, statusOf } from "../parts.js";

const [ROW, HEAD, GAP] = [32, 24, 6];

const isSession = (/** @type {string} */ id) => /^(session|agent):/.test(id);

/** Names the kinds in a column: "Groups, teams". @param {Feed.Node[]} nodes */
function titleOf(nodes) {
  const kinds = new Set(nodes.map(({ id }) => (isSession(id) ? "session" : id.split("-")[0])));
  return [...kinds]
    .map((kind) => `${kind}s`)
    .join(", ")
    .replace(/^./, (first) => first.toUpperCase());
}

/** Widths are percentages, and heights pixels. @param {Feed.Graph} graph */
export function graph({ columns, edges }) {
  const filled = columns
    .map((nodes) => ({ nodes, title: titleOf(nodes) }))
    .filter(({ nodes }) => nodes.length);
  const width = (100 - GAP * (filled.length - 1)) / filled.length;
  const bands = arrange(columns, edges);
  const bandOf = (/** @type {string} */ id) => bands.get(id) ?? [0, 1];
  const middle = (/** @type {string} */ id) => HEAD + (ROW * (bandOf(id)[0] + bandOf(id)[1])) / 2;
  /** @type {Map<string, number>} */
  const lefts = new Map();
  const boxes = filled.flatMap(({ nodes, title }, column) => {
    const x = column * (width + GAP);
    const downwards = nodes.toSorted((a, b) => middle(a.id) - middle(b.id));
    const links = downwards.map((node) => {
      lefts.set(node.id, x);
      const content = [statusOf(node, true), h("span.label", null, node.label)];
      return link(node.id, content, {
        "data-key": node.id,
        style: `left:${x}%;width:${width}%;top:${middle(node.id)}px`,
        title: `${node.id}: ${node.label}\n${node.detail}`,
      });
    });
    return [
      h(
        "span.faint.label",
        { "data-key": title, style: `left:${x}%;width:${width + GAP}%` },
        title,
      ),
      ...links,
    ];
  });
  const curve = (/** @type {number} */ x, /** @type {number} */ a, /** @type {number} */ b) =>
    `C${x + GAP / 2} ${a} ${x + GAP / 2} ${b} ${x + GAP} ${b}`;
  const lines = edges.flatMap(([source, target]) => {
    const [from, to] = [lefts.get(source), lefts.get(target)];
    if (from === undefined || to === undefined || from >= to) return [];
    const [left, bend, start, end] = [from + width, to - GAP, middle(source), middle(target)];
    if (bend < left + 1) return h("path", { d: `M${left} ${start}${curve(left, start, end)}` });
    // A line that skips a column takes its target's own row, or passes under its group's jobs.
    const lane = isSession(source) ? end : HEAD + ROW * bandOf(source)[1];
    const d = `M${left} ${start}${curve(left, start, lane)}H${bend}${curve(bend, lane, end)}`;
    return h("path", { d });
  });
  const height = HEAD + ROW * Math.max(...[...bands.values()].map(([, bottom]) => bottom));
  const drawing = h(
    "svg",
    { viewBox: `0 0 100 ${height}`, preserveAspectRatio: "none", "aria-hidden": true },
    lines,
  );
  return h("div.sideways", null, h("div.graph", { style: `height:${height}px` }, drawing, boxes));
}

/**
 * The rows that each node spans. What a node owns lies within its band, so those lines never cross.
 * @param {Feed.Graph["columns"]} columns @param {Feed.Graph["edges"]} edges
 */
function arrange(columns, edges) {
  /** @type {Map<string, [number, number]>} */
  const bands = new Map();
  const waits = columns[3].map((wait) => wait.id);
  let rows = 0;
  const place = (/** @type {string} */ id) => {
    if (bands.has(id)) return;
    const top = rows;
    for (const [source, target] of edges)
      if (source === id && (isSession(id) || !waits.includes(target))) place(target);
    rows = Math.max(rows, top + 1);
    bands.set(id, [top, rows]);
  };
  for (const node of columns.slice(0, 3).flat()) place(node.id);
  // Any other wait takes the first free row from that of the lowest thing it waits for.
  for (const id of waits.filter((each) => !bands.has(each))) {
    const ends = edges.map(([source, target]) => (target === id && bands.get(source)?.[1]) || 1);
    let bottom = Math.max(...ends);
    while (waits.some((other) => bands.get(other)?.[1] === bottom)) bottom += 1;
    bands.set(id, [bottom - 1, bottom]);
  }
  return bands;
}

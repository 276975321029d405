// Tokens at each turn, across a chain. The drawing stretches to its pane, so its words are outside it.

import { h } from "../dom.js";
import { counted, number } from "../parts.js";

/** @param {Feed.Plot} plot */
export function plot({ stretches, handoffs, turns, peak, window, compaction }) {
  const top = 1.05 * Math.max(1, peak, window ?? 0);
  const x = (/** @type {number} */ turn) => ((100 * turn) / (turns + 1)).toFixed(2);
  const y = (/** @type {number} */ tokens) => (100 - (100 * tokens) / top).toFixed(2);
  const fills = stretches.map(({ points }) => {
    const steps = points.map(([turn, tokens]) => `${x(turn)} ${y(tokens)}`);
    // The last step has no length, which draws a session of one turn as a dot.
    return h("path.fill", { d: `M${steps.join("L")}h0` });
  });
  const label = `Tokens over ${counted(turns, "turn")} and ${counted(handoffs.length, "handoff")}, at most ${number(peak)}`;
  /** @param {string} kind @param {string} text */
  const key = (kind, text) => h("span", null, h("i", { class: kind }), text);
  return h(
    "div.plot",
    null,
    h(
      "svg",
      { viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": label },
      handoffs.map((turn) => h("path.handoff", { d: `M${x(turn)} 0V100` })),
      window !== null && h("path.limit", { d: `M0 ${y(window)}H100` }),
      compaction !== null && h("path.compaction", { d: `M0 ${y(compaction)}H100` }),
      fills,
    ),
    h("p.axis.faint", null, h("span", null, "0"), h("span", null, counted(turns, "turn"))),
    h(
      "p.summary",
      null,
      key("fill", `tokens, at most ${number(peak)}`),
      window !== null && key("limit", `window, ${number(window)}`),
      compaction !== null && key("compaction", `compaction, ${number(compaction)}`),
      handoffs.length > 0 && key("handoff", "handoff"),
    ),
  );
}

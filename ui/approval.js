// A pending approval. Allow is offered only beside the whole of what it allows.

import { h } from "./dom.js";
import { ask } from "./feed.js";
import { say } from "./outcome.js";
import { action, ago, diffLines, row } from "./parts.js";

/**
 * Returns a function that draws one, and that remembers the long summaries it has been asked for.
 * @param {(message: string) => void} complain
 */
export function approvalCards(complain) {
  /** @type {Map<string, string>} */
  const wholes = new Map();
  return (/** @type {Feed.Question} */ { id, session, tool, summary, cut, asked_at: at, plan }) => {
    const whole = cut ? wholes.get(id) : summary;
    const text = whole ?? `${summary}…`;
    const read = async () => wholes.set(id, await ask("page.approval", { id }));
    const decide = (/** @type {boolean} */ allow) => async () => {
      await ask("approval.decide", { approval: id, allow });
      wholes.delete(id);
      if (!allow || !plan) return say(`${allow ? "Allowed" : "Denied"} ${id}, of ${session}.`);
      const { status, reason, undo } = await ask("plan.get", { plan });
      if (status === "committed") return say(`Committed ${plan}. To undo it: ${undo}`);
      say(`${plan} was not committed (${status}). ${reason}`, true);
    };
    const node = { id: plan ?? `agent:${session}`, label: session, status: "asking", at };
    const detail = plan ? "asks to commit this plan" : `asks to use ${tool}`;
    return h(
      "div.approval",
      { "data-key": id, role: "group", "aria-label": id },
      row({ ...node, detail, elapsed_s: null }, { end: ago(at) }),
      h("pre.diff", null, plan ? diffLines(text) : text),
      h(
        "div.chips",
        null,
        whole === undefined
          ? action("Show all to allow", read, complain)
          : action("Allow", decide(true), complain),
        action("Deny", decide(false), complain),
      ),
    );
  };
}

// Whatever cannot be undone asks first, and lists all that it will do.

import { h } from "./dom.js";
import { Refusal } from "./feed.js";
import { guarded } from "./guard.js";

const FEW = 8; // More may need scrolling.

/**
 * Resolves to whether the person agreed. "Go back" has the focus, so a stray key changes nothing.
 * @param {string} question @param {string} verb The label of the button that agrees.
 * @param {import("./dom.js").Part[]} effects
 * @returns {Promise<boolean>}
 */
export function agree(question, verb, effects) {
  return new Promise((resolve) => {
    const close = () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    };
    const items = effects.filter(Boolean).map((effect) => h("li", null, effect));
    // The keys that close tabs and move panes are not for what lies behind the question.
    const keydown = (/** @type {Event} */ event) => event.stopPropagation();
    const answers = h(
      "form.chips",
      { method: "dialog" },
      items.length > FEW && h("span.faint", null, `${items.length} lines in all`),
      h("button", { type: "submit", autofocus: true }, "Go back"),
      guarded(h("button.grave", { type: "submit", value: "yes" }, verb)),
    );
    const props = { close, keydown, "aria-label": question };
    const dialog = /** @type {HTMLDialogElement} */ (
      h("dialog", props, h("h2", null, question), h("ul", null, items), answers)
    );
    document.body.append(dialog);
    dialog.showModal();
  });
}

/**
 * As `agree`, for effects that can change while the person reads. `plan` lists them, and its `act`
 * is refused as stale if it would do more. Then this asks again. Resolves to null if they decline.
 * @template T
 * @param {string} question @param {string} verb
 * @param {() => Promise<{ effects: string[], act: () => Promise<T> }>} plan
 */
export async function doAsAgreed(question, verb, plan) {
  let [asked, shown] = [question, await plan()];
  while (await agree(asked, verb, shown.effects)) {
    try {
      return await shown.act();
    } catch (error) {
      if (!(error instanceof Refusal && error.code === "stale")) throw error;
      const latest = await plan();
      if (latest.effects.every((effect) => shown.effects.includes(effect))) throw error;
      [asked, shown] = [`This has changed, so nothing was done. ${question}`, latest];
    }
  }
  return null;
}

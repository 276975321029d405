// Whatever cannot be undone asks first, and lists all that it will do.

import { h } from "./dom.js";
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
 * As `agree`, for effects that can change while the person reads. If they have, it asks again.
 * @param {string} question @param {string} verb @param {() => Promise<string[]>} list
 */
export async function agreeToLatest(question, verb, list) {
  let [asked, effects] = [question, await list()];
  while (await agree(asked, verb, effects)) {
    const latest = await list();
    if (latest.every((effect) => effects.includes(effect))) return true;
    [asked, effects] = [`This has changed, so nothing was done. ${question}`, latest];
  }
  return false;
}

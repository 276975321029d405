// Enter submits a form. In a document's box, where it starts a new line, Ctrl+Enter does.

import { h } from "./dom.js";

/**
 * @param {string} name As for `h`, such as "div.fields".
 * @param {string} label Of the button among `content` that a key presses.
 * @param {import("./dom.js").Content[]} content
 */
export function submits(name, label, ...content) {
  const keydown = (/** @type {KeyboardEvent} */ event) => {
    const fields = event.ctrlKey || event.metaKey ? "input, textarea" : "input, .composer textarea";
    const inField = /** @type {Element} */ (event.target).matches(fields);
    if (event.key !== "Enter" || event.shiftKey || event.isComposing || event.repeat || !inField)
      return;
    event.preventDefault();
    const buttons = /** @type {Element} */ (event.currentTarget).querySelectorAll("button");
    [...buttons].find((each) => each.textContent === label)?.click();
  };
  return h(name, { keydown }, content.flat());
}

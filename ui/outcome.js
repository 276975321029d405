// What came of an action is shown beside the control that was used, since the person looks there.

import { h, patch } from "./dom.js";

const SHOWN_MS = 4000;
const NEAR_PX = 160;
const GAP_PX = 8;

const note = h("p", { id: "outcome", popover: "manual" });
document.body.append(note);
/** Where the control that was last used stood. It may have gone since. */
let used = new DOMRect();
let answering = false;
let timer = 0;
/** The elements that show a refusal. @type {Set<HTMLElement>} */
const refusals = new Set();

for (const type of ["click", "change", "keydown"]) {
  const remember = (/** @type {Event} */ { target }) => {
    const control = /** @type {Element} */ (target).closest("button, input, select, textarea");
    if (!control || control.closest("dialog")) return;
    used = control.getBoundingClientRect();
    answering = Boolean(control.closest(".approval"));
  };
  addEventListener(type, remember, true);
}

/** The second of a double click leaves the outcome of the first in sight. @param {MouseEvent} event */
function dismiss({ detail, target }) {
  if (detail <= 1 && target !== note) note.hidePopover();
}
addEventListener("click", dismiss, true);
addEventListener("keydown", ({ key }) => key === "Escape" && note.hidePopover(), true);

/** Bad news stays until a click elsewhere, or Escape. @param {string} text */
export function say(text, bad = false) {
  clearTimeout(timer);
  note.role = bad ? "alert" : "status";
  note.showPopover();
  patch(note, text);
  if (bad) refusals.add(note);
  else refusals.delete(note);
  place(note);
  // It never vanishes from under the pointer, which would bare a control to a click meant for it.
  if (!bad) timer = setTimeout(() => note.matches(":hover") || note.hidePopover(), SHOWN_MS);
}

/** It stays until it is replaced or withdrawn. @param {HTMLElement} element @param {string} text */
export function showRefusal(element, text) {
  patch(element, text);
  refusals.add(element);
}

/** Takes back the refusals that may no longer hold: all, or those that say `about`. */
export function withdrawRefusals(about = "") {
  for (const element of refusals) {
    if (!element.textContent?.includes(about)) continue;
    refusals.delete(element);
    patch(element);
    if (element === note) note.hidePopover();
  }
}

/** Puts it below the control, or above if there is no room. @param {HTMLElement} element */
function place({ style, offsetWidth: width, offsetHeight: height }) {
  const below = used.bottom + GAP_PX;
  // Above, it would hide what the next approval asks, and leave its Allow in reach.
  const top = answering || below + height < innerHeight ? below : used.top - GAP_PX - height;
  style.top = `${Math.max(GAP_PX, Math.min(top, innerHeight - height - GAP_PX))}px`;
  style.left = `${Math.max(GAP_PX, Math.min(used.left, innerWidth - width - GAP_PX))}px`;
}

/** Whether it is in sight, and close to the control that was last used. @param {Element} element */
export function isNear(element) {
  const { top, bottom, height } = element.getBoundingClientRect();
  const pane = element.closest(".panel")?.getBoundingClientRect();
  const inSight = pane && height > 0 && top >= pane.top && bottom <= pane.bottom;
  return inSight && Math.max(top - used.bottom, used.top - bottom) < NEAR_PX;
}

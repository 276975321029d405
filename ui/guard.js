// A control takes a click only where it has been for a moment. Otherwise the person aimed at
// whatever was there before. A key needs no such care, since it goes to the control with the focus.

import { say } from "./outcome.js";

const SETTLE_MS = 700;

/**
 * Where each control is, and the places that it has lately left. One that appears has left nowhere.
 * @type {WeakMap<Element, { box: DOMRect, left: DOMRect[] }>}
 */
const tracks = new WeakMap();
/** Those that were last measured. @type {Element[]} */
let controls = [];
let pressedEarly = false;

/** @param {HTMLElement} control */
export function guarded(control) {
  control.classList.add("guarded");
  return control;
}

/** With `byPerson`, a move is the person's own scrolling, which surprises nobody. */
function measure(byPerson = false) {
  // One that comes back with its tab has appeared anew.
  for (const control of controls) if (!control.isConnected) tracks.delete(control);
  controls = [...document.querySelectorAll(".guarded")];
  for (const control of controls) {
    const box = control.getBoundingClientRect();
    const known = tracks.get(control);
    const track = known ?? { box: new DOMRect(), left: [] };
    const shift = Math.hypot(box.x - track.box.x, box.y - track.box.y, box.width - track.box.width);
    if (!known || (shift >= 1 && !byPerson)) {
      track.left.push(track.box);
      setTimeout(() => {
        track.left.shift();
        mark(control);
      }, SETTLE_MS);
    }
    tracks.set(control, Object.assign(track, { box }));
  }
  controls.forEach(mark);
}

/** @param {Element} control */
function mark(control) {
  const state = tracks.get(control)?.left.length ? "true" : null;
  if (control.ariaDisabled !== state) control.ariaDisabled = state;
}

/** Whether the pointer is on a control that was not under it a moment ago. @param {MouseEvent} event */
function isEarly({ target, clientX: x, clientY: y }) {
  const control = /** @type {Element} */ (target).closest(".guarded");
  if (!control) return false;
  measure();
  const missed = (/** @type {DOMRect} */ box) =>
    x < box.left || x > box.right || y < box.top || y > box.bottom;
  return Boolean(tracks.get(control)?.left.some(missed));
}

/** @param {PointerEvent} event */
function press(event) {
  pressedEarly = isEarly(event);
}

/** @param {MouseEvent} event */
function click(event) {
  const control = /** @type {Element} */ (event.target).closest(".guarded");
  const again = event.detail > 1; // The first of a double click has done what was meant.
  if (!control || event.detail === 0 || !(again || pressedEarly || isEarly(event))) return;
  event.preventDefault();
  event.stopPropagation();
  const name = control.ariaLabel ?? control.textContent;
  if (!again) say(`“${name}” had only just come under the pointer, so nothing was done.`);
}

/** A key that is held down presses once. @param {KeyboardEvent} event */
function hold(event) {
  const pressing = /** @type {Element} */ (event.target).matches("button, input");
  if (event.repeat && event.key === "Enter" && pressing) event.preventDefault();
}

const changes = { subtree: true, childList: true, attributes: true, characterData: true };
new MutationObserver(() => measure()).observe(document.body, changes);
addEventListener("resize", () => measure());
document.addEventListener("load", () => measure(), true);
addEventListener("scroll", () => measure(true), true);
addEventListener("pointerdown", press, true);
addEventListener("click", click, true);
addEventListener("keydown", hold, true);

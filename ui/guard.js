// A control takes a click only where it has been for a moment. Otherwise the person aimed at
// whatever was there before. A key needs no such care, since it goes to the control with the focus.

import { say } from "./outcome.js";

const SETTLE_MS = 700;

/** @typedef {ReturnType<typeof placeOf>} Place */

/**
 * Where each control is, and the places that it has lately left. One that appears has left nowhere.
 * @type {WeakMap<Element, { place: Place, left: DOMRect[] }>}
 */
const tracks = new WeakMap();
/** Those that were last measured. @type {Element[]} */
let controls = [];
let pressedEarly = false;
/** Whether a control has taken one of this series of quick clicks. */
let taken = false;

/** @param {HTMLElement} control */
export function guarded(control) {
  control.classList.add("guarded");
  return control;
}

/** @param {Element} control */
function placeOf(control) {
  /** @type {Map<Element, { left: number, top: number }>} */
  const scrolls = new Map();
  for (let around = control.parentElement; around; around = around.parentElement)
    scrolls.set(around, { left: around.scrollLeft, top: around.scrollTop });
  return { box: control.getBoundingClientRect(), scrolls };
}

/** Scrolling is the person's own move, unless the page shrank and forced it. @param {Place} was @param {Place} now */
function hasMoved(was, now) {
  let [across, down] = [0, 0];
  for (const [around, { left, top }] of now.scrolls) {
    const before = was.scrolls.get(around);
    if (!before || (before.left === left && before.top === top)) continue;
    across += left - Math.min(before.left, around.scrollWidth - around.clientWidth);
    down += top - Math.min(before.top, around.scrollHeight - around.clientHeight);
  }
  const x = unexplained(now.box.x - was.box.x, across);
  const y = unexplained(now.box.y - was.box.y, down);
  return Math.hypot(x, y, now.box.width - was.box.width) >= 1;
}

/** The browser also scrolls, to keep things still. @param {number} shift @param {number} scrolled */
function unexplained(shift, scrolled) {
  return Math.min(Math.abs(shift), Math.abs(shift + scrolled));
}

function measure() {
  // One that comes back with its tab has appeared anew.
  for (const control of controls) if (!control.isConnected) tracks.delete(control);
  controls = [...document.querySelectorAll(".guarded")];
  for (const control of controls) {
    const { place: was, left = [] } = tracks.get(control) ?? {};
    const place = placeOf(control);
    if (!was || hasMoved(was, place)) {
      left.push(was?.box ?? new DOMRect());
      setTimeout(() => {
        left.shift();
        mark(control);
      }, SETTLE_MS);
    }
    tracks.set(control, { place, left });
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
  const again = taken && event.detail > 1; // The first of a double click has done what was meant.
  taken = again;
  if (!control || event.detail === 0) return;
  if (!(again || pressedEarly || isEarly(event))) {
    taken = true;
    return;
  }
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
new MutationObserver(measure).observe(document.body, changes);
addEventListener("resize", measure);
document.addEventListener("load", measure, true);
addEventListener("scroll", measure, true);
addEventListener("pointerdown", press, true);
addEventListener("click", click, true);
addEventListener("keydown", hold, true);

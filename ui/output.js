// One attempt's output, on a cursor of its own. A few windows of it are in the DOM at a time.

import { preferences } from "./app.js";
import { h } from "./dom.js";
import { ask, Refusal, sleep } from "./feed.js";
import { Matches } from "./matches.js";
import { bytes } from "./parts.js";

const KEPT_BYTES = 64_000;
const KEPT_WINDOWS = 60;
const NEAR_PX = 1200;
const REST_MS = 50;

/** A match: its characters in the window at a cursor. @typedef {{ cursor: number, mark: number[] }} Place */

export class Output {
  /** @type {{ start: number, end: number, element: HTMLElement }[]} */
  #windows = [];
  #size = 0;
  #done = false;
  /** The size of the output, if the last window showed all there was. @type {number | null} */
  #seen = null;
  #loading = false;
  /** Where to start again: an offset, a match, or null for the end. @type {number | Place | null | undefined} */
  #jump;
  #waiting = new AbortController();
  #searching = new AbortController();
  /** @type {Matches | null} */
  #found = null;
  #ourScrollTop = 0;

  #unfinished = h("div");
  #log = h(
    "pre.log",
    { tabindex: 0, role: "group", "aria-label": "Output", scroll: () => this.#scrolled() },
    this.#unfinished,
  );
  #matches = h("pre.log", {
    tabindex: 0,
    role: "group",
    "aria-label": "Matching lines",
    hidden: true,
  });
  #title = h("h2", null, "Output");
  #note = h("span.faint", { role: "status" });
  #follow = /** @type {HTMLInputElement} */ (
    h("input", { type: "checkbox", change: () => this.#follow.checked && this.#goTo(null) })
  );
  #place = /** @type {HTMLInputElement} */ (
    h("input", {
      type: "range",
      max: 1000,
      "aria-label": "Position in the output",
      hidden: true,
      input: () => this.#slide(),
    })
  );

  /** @param {string} job @param {number} attempt @param {AbortSignal} signal @param {Place} [place] */
  constructor(job, attempt, signal, place) {
    this.target = { job, attempt };
    this.signal = signal;
    this.#follow.checked = !place && preferences().follow_output;
    this.#jump = place ?? (this.#follow.checked ? null : 0);
    const search = (/** @type {{ target: HTMLInputElement }} */ event) =>
      this.#search(event.target.value);
    const tools = h(
      "div.heading",
      null,
      this.#title,
      this.#note,
      this.#place,
      h("input", {
        type: "search",
        "aria-label": "Search the output",
        placeholder: "Search output",
        maxlength: 1000,
        input: search,
      }),
      h("label", null, this.#follow, "Follow"),
    );
    this.element = h("section.output", null, tools, this.#log, this.#matches);
    // A change of size moves the end out of sight, and being hidden loses the place.
    const resized = new ResizeObserver(() => {
      this.#scrollTo(this.#ourScrollTop);
      this.refresh();
    });
    resized.observe(this.#log);
    signal.addEventListener("abort", () => resized.disconnect());
  }

  /**
   * What the job's view knows. Nothing is read while the end is out of sight, but it still grows.
   * @param {string} title @param {number} size
   */
  update(title, size) {
    this.#title.textContent = title;
    this.#grew(size);
    this.#found?.refresh();
    this.refresh();
  }

  /** @param {number} size */
  #grew(size) {
    if (!this.#done) this.#size = Math.max(this.#size, size);
    this.#describe();
  }

  /** Not `coalesced`: its rest would count the time spent waiting for output as work. */
  async refresh() {
    if (this.#loading) return;
    this.#loading = true;
    try {
      while (await this.#step()) await new Promise(requestAnimationFrame);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error; // The view around us shows a refusal.
    } finally {
      this.#loading = false;
    }
  }

  /** Loads the one window that is most needed. Returns whether to go on. */
  async #step() {
    const { scrollTop, scrollHeight, clientHeight } = this.#log;
    const [first, last] = [this.#windows[0], this.#windows.at(-1)];
    const following = this.#follow.checked;
    if (!clientHeight) return false;
    if (this.#jump !== undefined || !last) {
      await this.#startAgain();
    } else if (following && this.#size - last.end > KEPT_BYTES) {
      const found = await this.#read({ cursor: null });
      this.#noticeScroll();
      if (this.#follow.checked) this.#replace(found);
      await sleep(REST_MS);
    } else if (
      first.start > 0 &&
      scrollTop < NEAR_PX &&
      (!following || scrollHeight < clientHeight + NEAR_PX)
    ) {
      this.#add(await this.#read({ cursor: first.start, backward: true }), true);
    } else if (
      (following || scrollHeight - scrollTop - clientHeight < NEAR_PX) &&
      !(this.#done && last.end >= this.#size)
    ) {
      await this.#readOn(last.end);
    } else {
      return false;
    }
    return true;
  }

  async #startAgain() {
    const jump = this.#jump;
    const place = typeof jump === "object" && jump;
    const offset = typeof jump === "number" ? jump : null;
    let found = await this.#read(place || { cursor: offset, backward: Boolean(offset) });
    // That window stops at the offset, perhaps inside a line, but it does start at one.
    if (offset) found = await this.#read({ cursor: found.start });
    // With a window on each side, a match at the edge of its own can be in the middle too.
    const above =
      place && found.start > 0 && (await this.#read({ cursor: found.start, backward: true }));
    const below =
      place &&
      found.end < found.size &&
      !found.unfinished.length &&
      (await this.#read({ cursor: found.end }));
    if (jump !== this.#jump) return;
    this.#jump = undefined;
    this.#replace(found);
    if (above) this.#add(above, true);
    if (below) this.#add(below, false);
    this.#scrollTo(jump === null ? this.#log.scrollHeight : 0);
    this.#showMark();
  }

  #showMark() {
    const mark = this.#log.querySelector("mark");
    if (!mark) return;
    const down = mark.getBoundingClientRect().top - this.#log.getBoundingClientRect().top;
    this.#scrollTo(this.#log.scrollTop + down - this.#log.clientHeight / 2);
    this.#log.scrollIntoView({ block: "nearest" });
  }

  /** @param {number} cursor */
  async #readOn(cursor) {
    const seen = this.#seen;
    this.#waiting = new AbortController();
    const held = seen === null ? this.signal : this.#waiting.signal;
    try {
      this.#add(await this.#read({ cursor, seen }, held), false);
    } catch (error) {
      if (held === this.signal || !held.aborted) throw error;
      return;
    }
    if (seen !== null && !this.#done) await sleep(REST_MS);
  }

  /** @param {Feed.Window} found */
  #replace(found) {
    for (const { element } of this.#windows.splice(0)) element.remove();
    this.#ourScrollTop = this.#log.scrollTop;
    this.#add(found, false);
  }

  /** @param {{ cursor: number | null, backward?: boolean, seen?: number | null, mark?: number[] }} where @param {AbortSignal} [also] */
  async #read(where, also = this.signal) {
    const found = await ask(
      "page.output",
      { ...this.target, ...where },
      AbortSignal.any([this.signal, also]),
    );
    [this.#size, this.#done] = [found.size, found.done];
    return found;
  }

  /** @param {Feed.Window} found @param {boolean} above */
  #add({ start, end, spans, unfinished, size }, above) {
    this.#noticeScroll();
    const log = this.#log;
    const added = { start, end, element: h("div", null, styled(spans)) };
    const next = this.#windows.at(above ? 0 : -1);
    let top = this.#ourScrollTop;
    if (next && !spans.length) {
      Object.assign(next, above ? { start } : { end });
    } else if (above) {
      this.#windows.unshift(added);
      log.prepend(added.element);
      top += added.element.getBoundingClientRect().height;
    } else {
      this.#windows.push(added);
      this.#unfinished.before(added.element);
    }
    if (!above) {
      this.#unfinished.replaceChildren(...styled(unfinished));
      this.#seen = end >= size || end === start || unfinished.length ? size : null;
    }
    // What is far out of sight goes, from the other end.
    while (this.#overfull()) {
      const far = /** @type {typeof added} */ (this.#windows.at(above ? -1 : 0));
      const height = far.element.getBoundingClientRect().height;
      const room = above
        ? log.scrollHeight - top - log.clientHeight
        : this.#follow.checked
          ? log.scrollHeight - log.clientHeight
          : top;
      if (room - height < 2 * NEAR_PX) break;
      far.element.remove();
      this.#windows.splice(above ? -1 : 0, 1);
      if (above) {
        this.#unfinished.replaceChildren();
        this.#seen = null;
      } else top -= height;
    }
    this.#scrollTo(top);
    this.#describe();
  }

  #overfull() {
    const held = this.#windows.reduce((sum, each) => sum + each.end - each.start, 0);
    return this.#windows.length > KEPT_WINDOWS || (this.#windows.length > 2 && held > KEPT_BYTES);
  }

  #describe() {
    const [first, last] = [this.#windows[0], this.#windows.at(-1)];
    const size = this.#size ? bytes(this.#size) : this.#done ? "none" : "none yet";
    if (last || this.#found)
      this.#note.textContent = this.#found ? `${size}; ${this.#found.note}` : size;
    this.#place.hidden = this.#size <= KEPT_BYTES;
    if (last && document.activeElement !== this.#place) {
      this.#place.value = String(
        this.#follow.checked ? 1000 : (500 * (first.start + last.end)) / (this.#size || 1),
      );
    }
  }

  /** While following, it is always the end. @param {number} top */
  #scrollTo(top) {
    if (!this.#log.clientHeight) return;
    this.#log.scrollTop = this.#follow.checked ? this.#log.scrollHeight : top;
    this.#ourScrollTop = this.#log.scrollTop;
  }

  /** Returns whether the user has scrolled. Their event can be a frame behind our next scroll. */
  #noticeScroll() {
    const { scrollTop, scrollHeight, clientHeight } = this.#log;
    if (!clientHeight || scrollTop === this.#ourScrollTop) return false;
    if (scrollTop < this.#ourScrollTop && scrollHeight - scrollTop - clientHeight > 4)
      this.#follow.checked = false;
    this.#ourScrollTop = scrollTop;
    return true;
  }

  #scrolled() {
    if (!this.#noticeScroll()) return;
    this.#waiting.abort();
    this.refresh();
  }

  #slide() {
    this.#follow.checked = false;
    const share = Number(this.#place.value) / 1000;
    this.#goTo(share < 1 ? Math.floor(share * this.#size) : null);
  }

  /** @param {number | null} offset */
  #goTo(offset) {
    this.#jump = offset;
    this.#waiting.abort();
    this.refresh();
  }

  /** @param {string} text */
  #search(text) {
    this.#searching.abort();
    this.#searching = new AbortController();
    const signal = AbortSignal.any([this.signal, this.#searching.signal]);
    [this.#log.hidden, this.#matches.hidden] = [Boolean(text), !text];
    const query = { ...this.target, text };
    this.#found = text ? new Matches(query, signal, (size) => this.#grew(size)) : null;
    this.#matches.replaceChildren(this.#found?.element ?? "");
    this.#describe();
    if (this.#found) this.#found.refresh();
    else if (this.#follow.checked) this.#goTo(null);
  }
}

/** @param {[string, string][]} spans */
function styled(spans) {
  return spans.map(([style, text]) =>
    style ? h(style === "found" ? "mark" : "span", { class: style }, text) : text,
  );
}

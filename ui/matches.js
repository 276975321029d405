// The lines of one attempt's output that have some text. It goes on searching as more is printed.

import { h } from "./dom.js";
import { ask, Refusal, sleep } from "./feed.js";
import { counted, excerpt, link } from "./parts.js";

const MOST = 500;
const REST_MS = 200;

export class Matches {
  /** What to say of the search so far. */
  note = "searching…";
  element = h("div");
  #unfinished = h("div");
  #count = 0;
  /** Null when there is no more to search. @type {number | null} */
  #cursor = 0;
  /** The size of the output, if all of it has been searched. @type {number | null} */
  #seen = null;
  #busy = false;

  /**
   * @param {{ job: string, attempt: number, text: string }} query @param {AbortSignal} signal
   * @param {(size: number) => void} changed
   */
  constructor(query, signal, changed) {
    this.query = query;
    this.signal = signal;
    this.changed = changed;
    this.element.append(this.#unfinished);
  }

  /** Goes on from where it was, as it must after a lost connection. */
  async refresh() {
    if (this.#busy) return;
    this.#busy = true;
    try {
      while (this.#cursor !== null) {
        const place = { cursor: this.#cursor, seen: this.#seen, limit: MOST - this.#count };
        this.#add(await ask("page.search_output", { ...this.query, ...place }, this.signal));
        if (this.#seen !== null) await sleep(REST_MS);
      }
    } catch (error) {
      if (!(error instanceof Refusal)) throw error; // The view around us shows a refusal.
    } finally {
      this.#busy = false;
    }
  }

  /** @param {Feed.Lines} found */
  #add({ lines, unfinished, cursor, end, size, done }) {
    this.#unfinished.before(...lines.map(line));
    this.#unfinished.replaceChildren(...unfinished.map(line));
    this.#count += lines.length;
    const full = this.#count >= MOST;
    const over = cursor === null && done;
    this.#cursor = full || over ? null : end;
    this.#seen = cursor === null ? size : null;
    const matches = counted(this.#count + unfinished.length, "matching line");
    this.note = full ? `the first ${matches}` : over ? matches : `${matches} so far`;
    this.changed(size);
  }
}

/** @param {Feed.Match} match */
function line(match) {
  return link(match.address, excerpt(match), { class: "match", title: "Show it in context" });
}

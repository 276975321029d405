// One tab's view. It leaves the document while another tab shows, and comes back as it was left.

import { coalesced, messageOf } from "./app.js";
import { h, patch } from "./dom.js";
import { unlessDropped } from "./feed.js";
import { viewAt } from "./views/index.js";

export class Mounted {
  #life = new AbortController();
  #problem = h("div");
  #root = h("div.view");
  #top = 0;
  /** An element forgets its scroll when it leaves. @type {[Element, number, number][]} */
  #scrolled = [];

  /** @param {string} address */
  constructor(address) {
    const draw = viewAt(address).mount(this.#root, this.#life.signal);
    this.refresh = coalesced(async () => {
      try {
        await draw().catch(unlessDropped);
        patch(this.#problem);
        this.#root.hidden = false;
      } catch (error) {
        patch(this.#problem, h("p.empty", { role: "status" }, messageOf(error)));
        this.#root.hidden = true;
      }
    });
  }

  /** @param {HTMLElement} panel */
  enter(panel) {
    panel.replaceChildren(this.#problem, this.#root);
    panel.scrollTo(0, this.#top);
    for (const [element, left, top] of this.#scrolled) element.scrollTo(left, top);
    this.refresh();
  }

  /** @param {HTMLElement} panel */
  leave(panel) {
    this.#top = panel.scrollTop;
    this.#scrolled = [...this.#root.querySelectorAll("*")]
      .filter((each) => each.scrollTop || each.scrollLeft)
      .map((each) => [each, each.scrollLeft, each.scrollTop]);
    panel.replaceChildren();
  }

  close() {
    this.#life.abort();
  }
}

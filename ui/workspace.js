// Draws a layout. Only each pane's active view is in the document, which so stays small.

import { linkTo, preferences, recall, remember } from "./app.js";
import { h, patch } from "./dom.js";
import { Layout, MAX_PANES } from "./layout.js";
import { Mounted } from "./mounted.js";
import { iconButton, link } from "./parts.js";
import { viewAt } from "./views/index.js";

/**
 * @typedef {object} Shown A pane's elements, and the view in it.
 * @property {HTMLElement} element
 * @property {HTMLElement} bar
 * @property {HTMLElement} panel
 * @property {string | null} [address]
 * @property {Mounted} [view]
 */

export class Workspace {
  #root;
  #layout = new Layout(preferences().restore_layout ? recall("layout") : null);
  /** @type {Map<number, Shown>} */
  #shown = new Map();
  /** Of each open tab that has been looked at. @type {Map<string, Mounted>} */
  #views = new Map();

  /** @type {Record<string, () => void>} */
  keys = {
    "]": () => this.#change(() => this.#layout.step(1), true),
    "[": () => this.#change(() => this.#layout.step(-1), true),
    x: () => this.#change(() => this.#layout.close(), true),
    u: () => this.#change(() => this.#layout.reopen(), true),
    s: () => this.#change(() => this.#layout.split("right"), true),
    d: () => this.#change(() => this.#layout.split("down"), true),
    m: () => this.#change(() => this.#layout.move(), true),
    p: () => this.#change(() => this.#layout.focusNext(), true),
  };

  /** @param {HTMLElement} root */
  constructor(root) {
    this.#root = root;
  }

  /** With no address in the link, the overview is the landing view. @param {string | null} address */
  restore(address) {
    this.#change(() => this.#layout.open(address ?? "overview", false));
  }

  /** @param {string} address @param {boolean} aside */
  open(address, aside) {
    // Back and Forward have changed the address already.
    if (location.hash !== linkTo(address)) {
      history.pushState(null, "", linkTo(address));
      if (viewAt(address).isQuery) this.#forget(address);
    }
    this.#change(() => this.#layout.open(address, aside));
    this.#shown.get(this.#layout.focused.id)?.panel.focus({ preventScroll: true });
  }

  refresh() {
    for (const shown of this.#shown.values()) shown.view?.refresh();
  }

  /** @param {() => void} change */
  #change(change, focusTab = false) {
    change();
    this.#draw();
    const { bar, panel } = /** @type {Shown} */ (this.#shown.get(this.#layout.focused.id));
    const tab = /** @type {HTMLElement | null} */ (bar.querySelector("[aria-selected=true]"));
    for (const active of this.#root.querySelectorAll(".tab.active"))
      active.scrollIntoView({ inline: "nearest", block: "nearest" });
    if (focusTab) (tab ?? panel).focus();
  }

  #draw() {
    const { panes, focused } = this.#layout;
    this.#putAway();
    // Panes are placed by the grid and never moved in the DOM, which would lose their scroll.
    this.#root.style.setProperty(
      "--columns",
      String(1 + Math.max(...panes.map((pane) => pane.column))),
    );
    for (const [index, pane] of panes.entries()) {
      const shown = this.#shown.get(pane.id) ?? this.#add(pane, index);
      const column = panes.filter((each) => each.column === pane.column);
      const rows = 12 / column.length;
      shown.element.style.setProperty(
        "--area",
        `${1 + rows * column.indexOf(pane)} / ${pane.column + 1} / span ${rows}`,
      );
      shown.element.classList.toggle("focused", pane === focused);
      shown.element.setAttribute("aria-label", `Pane ${index + 1}`);
      patch(shown.bar, this.#bar(pane));
      if (shown.address !== pane.active) this.#show(shown, pane.active);
    }
    remember("layout", this.#layout);
    history.replaceState(null, "", linkTo(focused.active ?? "overview"));
    document.title = focused.active ? `${viewAt(focused.active).title} · Callboard` : "Callboard";
  }

  /** It comes before any drawing, which would change how far things are scrolled. */
  #putAway() {
    const { panes } = this.#layout;
    for (const [id, shown] of this.#shown) {
      const pane = panes.find((each) => each.id === id);
      if (shown.address !== pane?.active) shown.view?.leave(shown.panel);
      if (pane) continue;
      shown.element.remove();
      this.#shown.delete(id);
    }
    for (const address of this.#views.keys())
      if (!panes.some((pane) => pane.tabs.includes(address))) this.#forget(address);
  }

  /** @param {string} address */
  #forget(address) {
    this.#views.get(address)?.close();
    this.#views.delete(address);
    for (const shown of this.#shown.values())
      if (shown.address === address) shown.address = undefined;
  }

  /** @param {import("./layout.js").Pane} pane @param {number} index */
  #add(pane, index) {
    const focus = () => {
      if (this.#layout.focused === pane) return;
      this.#layout.focused = pane;
      this.#draw();
    };
    const bar = h("div.bar");
    const panel = h("div.panel", { role: "tabpanel", tabindex: 0 });
    const element = h("section.pane", { focusin: focus, pointerdown: focus }, bar, panel);
    /** @type {Shown} */
    const shown = { element, bar, panel };
    this.#root.insertBefore(element, this.#root.children[index] ?? null);
    this.#shown.set(pane.id, shown);
    return shown;
  }

  /** @param {import("./layout.js").Pane} pane */
  #bar(pane) {
    const layout = this.#layout;
    /** @type {Record<string, () => void>} */
    const keys = { ArrowRight: this.keys["]"], ArrowLeft: this.keys["["], Delete: this.keys.x };
    const tabs = pane.tabs.map((address) => {
      const { title } = viewAt(address);
      const active = address === pane.active;
      const props = {
        role: "tab",
        title,
        "aria-selected": active,
        tabindex: active ? 0 : -1,
        click: () => this.#change(() => layout.open(address, false)),
        keydown: (/** @type {KeyboardEvent} */ event) => keys[event.key]?.(),
      };
      const close = iconButton("close", `Close ${title}`, () =>
        this.#change(() => layout.close(address)),
      );
      close.tabIndex = -1;
      return h(
        "div.tab",
        { "data-key": address, role: "presentation", class: active && "active" },
        h("button", props, title),
        close,
      );
    });
    const many = layout.panes.length > 1;
    const full = layout.panes.length >= MAX_PANES;
    /** Focus has not reached the pane yet where a click does not give it. @param {string} key */
    const press = (key) => () => {
      layout.focused = pane;
      this.keys[key]();
    };
    const place = `Pane ${layout.panes.indexOf(pane) + 1} of ${layout.panes.length}`;
    return [
      h("div.tabs", { role: "tablist", "aria-label": "Open views" }, tabs),
      h(
        "div.tools",
        null,
        many && h("button.text.next", { click: press("p"), title: "Next pane (p)" }, place),
        layout.closed.length > 0 && iconButton("reopen", "Reopen closed tab", press("u"), "u"),
        many && pane.active && iconButton("move", "Move to the next pane", press("m"), "m"),
        !full && iconButton("right", "Split right", press("s"), "s"),
        !full && iconButton("down", "Split down", press("d"), "d"),
        many && !pane.active && iconButton("close", "Close pane", press("x"), "x"),
      ),
    ];
  }

  /** @param {Shown} shown @param {string | null} address */
  #show(shown, address) {
    shown.address = address;
    shown.panel.setAttribute("aria-label", address ? viewAt(address).title : "Empty pane");
    if (address) {
      shown.view = this.#views.get(address) ?? new Mounted(address);
      this.#views.set(address, shown.view);
      shown.view.enter(shown.panel);
    } else {
      const hint = ["Open something from the explorer, or the ", link("overview"), "."];
      shown.view = undefined;
      shown.panel.replaceChildren(h("p.empty", null, hint));
    }
  }
}

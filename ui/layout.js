// Tabs in one to four panes, as plain data. An address is open in at most one tab.

/** @typedef {{ id: number, column: number, tabs: string[], active: string | null }} Pane */

export const MAX_PANES = 4;
const MAX_TABS = 30;

export class Layout {
  /** In reading order, column by column. @type {Pane[]} */
  panes = [];
  /** @type {Pane} */
  focused;
  /** @type {string[]} */
  closed = [];
  #ids = 0;

  /** @param {any} saved What `toJSON` gave, or anything at all. */
  constructor(saved) {
    const open = new Set();
    for (const each of Array.isArray(saved?.panes) ? saved.panes.slice(0, MAX_PANES) : []) {
      /** @type {string[]} */
      const tabs = (Array.isArray(each?.tabs) ? each.tabs : [])
        .filter(
          (/** @type {unknown} */ tab) =>
            typeof tab === "string" && !open.has(tab) && open.add(tab),
        )
        .slice(0, MAX_TABS);
      const active = tabs.includes(each?.active) ? each.active : (tabs[0] ?? null);
      this.panes.push({ id: ++this.#ids, column: Number(each?.column) || 0, tabs, active });
    }
    if (!this.panes.length)
      this.panes.push({ id: ++this.#ids, column: 0, tabs: ["overview"], active: "overview" });
    this.focused = this.panes[Number(saved?.focused)] ?? this.panes[0];
    this.#renumber();
  }

  toJSON() {
    const panes = this.panes.map(({ column, tabs, active }) => ({ column, tabs, active }));
    return { panes, focused: this.panes.indexOf(this.focused) };
  }

  /** @param {string} address @param {boolean} aside */
  open(address, aside) {
    const holder = this.panes.find((pane) => pane.tabs.includes(address));
    this.focused = holder ?? (aside ? this.#beside() : this.focused);
    if (!holder) {
      const { tabs, active } = this.focused;
      tabs.splice(tabs.indexOf(active ?? "") + 1, 0, address);
      if (tabs.length > MAX_TABS)
        tabs.splice(
          tabs.findIndex((tab) => tab !== address && tab !== "overview"),
          1,
        );
    }
    this.focused.active = address;
  }

  /** With no address, closes the focused pane's tab, or that pane if it is empty. */
  close(address = this.focused.active) {
    const pane = this.panes.find((each) => each.tabs.includes(address ?? "")) ?? this.focused;
    if (address) this.closed = [...this.closed.slice(-MAX_TABS), this.#take(pane, address)];
    this.#dropIfEmpty(pane);
  }

  reopen() {
    this.closed = this.closed.filter(
      (address) => !this.panes.some((pane) => pane.tabs.includes(address)),
    );
    const address = this.closed.pop();
    if (address) this.open(address, false);
  }

  /** The new pane takes the active tab, unless that would leave the old one empty. */
  split(/** @type {"right" | "down"} */ direction) {
    if (this.panes.length >= MAX_PANES) return;
    const from = this.focused;
    this.focused = this.#add(direction);
    if (from.active && from.tabs.length > 1) this.open(this.#take(from, from.active), false);
  }

  /** Moves the active tab to the next pane. */
  move() {
    const from = this.focused;
    if (!from.active || this.panes.length < 2) return;
    this.focusNext();
    this.open(this.#take(from, from.active), false);
    this.#dropIfEmpty(from);
  }

  focusNext() {
    this.focused = this.panes[(this.panes.indexOf(this.focused) + 1) % this.panes.length];
  }

  step(/** @type {number} */ by) {
    const { tabs, active } = this.focused;
    this.focused.active = tabs.at((tabs.indexOf(active ?? "") + by) % tabs.length) ?? null;
  }

  #beside() {
    const right = this.panes.find((pane) => pane.column > this.focused.column);
    if (right) return right;
    if (this.panes.length < MAX_PANES) return this.#add("right");
    return this.panes[this.focused === this.panes[0] ? 1 : 0];
  }

  #add(/** @type {"right" | "down"} */ direction) {
    const column = this.focused.column + (direction === "right" ? 0.5 : 0);
    /** @type {Pane} */
    const pane = { id: ++this.#ids, column, tabs: [], active: null };
    this.panes.splice(this.panes.indexOf(this.focused) + 1, 0, pane);
    this.#renumber();
    return pane;
  }

  /** @param {Pane} pane @param {string} address */
  #take(pane, address) {
    const place = pane.tabs.indexOf(address);
    pane.tabs.splice(place, 1);
    if (pane.active === address) pane.active = pane.tabs[Math.max(0, place - 1)] ?? null;
    return address;
  }

  /** @param {Pane} pane */
  #dropIfEmpty(pane) {
    if (pane.tabs.length || this.panes.length < 2) return;
    const place = this.panes.indexOf(pane);
    this.panes.splice(place, 1);
    if (this.focused === pane) this.focused = this.panes[Math.max(0, place - 1)];
    this.#renumber();
  }

  #renumber() {
    this.panes.sort((a, b) => a.column - b.column);
    const columns = [...new Set(this.panes.map((pane) => pane.column))];
    for (const pane of this.panes) pane.column = columns.indexOf(pane.column);
  }
}

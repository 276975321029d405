import { app, preferences, recall, remember } from "../app.js";
import { approvalCards } from "../approval.js";
import { h, patch } from "../dom.js";
import { ask } from "../feed.js";
import { guarded } from "../guard.js";
import { say } from "../outcome.js";
import { ago, iconButton, link, number, row, STATUSES, section, status, words } from "../parts.js";
import { graph } from "./graph.js";

const MOST_DISMISSED = 1000;
const FIRST_CONCERNS = 6;

/** @typedef {{ expanded: boolean, card: ReturnType<typeof approvalCards> }} State */

export const title = () => "Overview";

/** @type {import("./index.js").View["mount"]} */
export function mount(root, _, signal) {
  /** @type {State} */
  const state = {
    expanded: false,
    card: approvalCards((message) => message && say(message, true)),
  };
  return async () => {
    const { keys, upto } = dismissed();
    const view = await ask(
      "page.overview",
      { since: app.visited, dismissed: keys, dismissed_upto: upto },
      signal,
    );
    remember("seen", view.seq);
    const shown = (/** @type {any} */ name) => !preferences().hidden.includes(name);
    const empty = STATUSES.every((name) => !view.counts[name]);
    // An open page makes an agent wait for an answer, so no setting hides the question.
    const asked = view.attention.some((concern) => concern.approval);
    patch(
      root,
      h("h1.unseen", null, "Overview"),
      !empty && counts(view.counts),
      (asked || (shown("attention") && (!empty || view.attention_total > 0))) &&
        attention(view, state),
      empty && firstJob(),
      shown("since") && (view.since.length > 0 || view.since_pruned) && since(view),
      shown("graph") &&
        view.graph.columns[0].length > 0 &&
        section("How it connects", graph(view.graph)),
      shown("activity") &&
        view.activity.length > 0 &&
        section(
          "Recent activity",
          view.activity.map((node) => row(node, { end: ago(node.at) })),
        ),
    );
  };
}

/** @returns {{ keys: string[], upto: number }} */
function dismissed() {
  const { keys, upto, at } = recall("dismissed") ?? {};
  // From a later seq than the store's, they are about a store that has since been replaced.
  const valid = Array.isArray(keys) && Number.isInteger(upto) && at <= app.tick.seq;
  return valid ? { keys, upto } : { keys: [], upto: 0 };
}

/** @param {Feed.Concern[]} concerns @param {number} [upto] */
function dismiss(concerns, upto) {
  const earlier = dismissed();
  const keys = [...earlier.keys, ...concerns.map((concern) => concern.key)].slice(-MOST_DISMISSED);
  remember("dismissed", { keys, upto: upto ?? earlier.upto, at: app.tick.seq });
  app.refresh();
}

/** @param {Record<string, number>} found */
function counts(found) {
  const tiles = STATUSES.filter((name, place) => place < 4 || found[name]).map((name) =>
    link(`jobs:${name}`, [h("b", null, number(found[name])), " ", status(name)], {
      "data-key": name,
      class: !found[name] && "zero",
    }),
  );
  return h("nav.counts", { "aria-label": "Jobs by status" }, tiles);
}

/** @param {Feed.Overview} view @param {State} state */
function attention(view, state) {
  const concerns = view.attention.slice(0, state.expanded ? undefined : FIRST_CONCERNS);
  const items = concerns.map((concern) =>
    concern.approval
      ? state.card(concern.approval)
      : h(
          "div.concern",
          { "data-key": concern.key, class: concern.severity },
          h("span.unseen", null, concern.severity),
          row(concern.node, { detail: concern.reason, end: ago(concern.node.at) }),
          guarded(iconButton("close", `Dismiss ${concern.node.id}`, () => dismiss([concern]))),
        ),
  );
  const rest = view.attention_total - concerns.length;
  const expand = () => {
    state.expanded = true;
    app.refresh();
  };
  const more = state.expanded
    ? h("p.faint", null, `${number(rest)} more will appear as you dismiss these.`)
    : h("button.text", { click: expand }, `Show ${number(rest)} more`);
  return section(
    "Needs attention",
    items.length ? [items, rest > 0 && more] : h("p.faint", null, "Nothing needs you."),
    concerns.filter((concern) => !concern.approval).length > 1 &&
      guarded(h("button.text", { click: () => dismiss(view.attention, view.seq) }, "Dismiss all")),
  );
}

/** @param {Feed.Overview} view */
function since(view) {
  const seen = () => {
    app.visited = view.seq;
    app.refresh();
  };
  const changes = view.since.map(({ count, noun, verb, address }) => {
    const text = `${number(count)} ${noun} ${words(verb)}`;
    return h("li", null, address ? link(address, text) : text);
  });
  const pruned = view.since_pruned && h("li", null, "some of what happened has been pruned");
  return section(
    "Since your last visit",
    h("ul.chips", null, changes, pruned),
    h("button.text", { click: seen }, "Mark as seen"),
  );
}

function firstJob() {
  const { store } = app.tick;
  const option = store ? ` --store '${store.replaceAll("'", "'\\''")}'` : "";
  const python = 'session = await rt.session()\njob = await session.run("echo hello")';
  return h(
    "section.welcome",
    { "data-key": "welcome" },
    h("h2", null, "No jobs yet"),
    h("p", null, "Start one, and it appears here."),
    store && h("pre", null, `callboard run${option} 'echo hello' 'sleep 5'`),
    h("pre", null, python),
  );
}

// The live tree of actors. It is in no journal, so no tick tells of it, and we ask while it shows.

import { coalesced } from "../app.js";
import { h, patch } from "../dom.js";
import { ask } from "../feed.js";
import { counted, link, linked, number, section } from "../parts.js";

const ASK_EVERY_MS = 1000;
const MOST_JOBS = 20;
const COLUMNS = ["Actor", "Mailbox", "Restarts"];

/** @typedef {Map<string | null, Feed.ActorInfo[]>} Children */

/** @type {import("./index.js").View["mount"]} */
export function mount(root, _, signal) {
  const draw = async () => {
    const actors = await ask("actor.list", {}, signal);
    /** @type {Children} */
    const children = new Map([[null, []]]);
    for (const actor of actors) {
      children.set(actor.id, []);
      children.get(actor.parent)?.push(actor);
    }
    const runtimes = children.get(null) ?? [];
    const summary = `${counted(actors.length, "actor")} in ${counted(runtimes.length, "runtime")}`;
    patch(
      root,
      h("header.title", null, h("h1", null, "Actors"), h("p.summary", null, summary)),
      runtimes.map((runtime) => tree(runtime, children)),
    );
  };
  const drawSoon = coalesced(draw);
  const isShown = () => !document.hidden && root.checkVisibility();
  const timer = setInterval(() => isShown() && drawSoon(), ASK_EVERY_MS);
  signal.addEventListener("abort", () => clearInterval(timer));
  return draw;
}

/** @param {Feed.ActorInfo} runtime @param {Children} children */
function tree(runtime, children) {
  const place = runtime.id.split("/")[0];
  const head = COLUMNS.map((name) => h("th", { scope: "col" }, name));
  return section(`${place === "owner" ? "Owner" : `Attached ${place}`}, pid ${runtime.pid}`, [
    h(
      "table.actors",
      null,
      h("thead", null, h("tr", null, head)),
      h("tbody", null, rows(runtime, children, 0)),
    ),
    !runtime.answering && h("p.faint", null, "This process is not answering."),
  ]);
}

/** @param {Feed.ActorInfo} actor @param {Children} children @param {number} depth @returns {HTMLElement[]} */
function rows({ id, kind, name, mailbox, restarts = 0 }, children, depth) {
  const below = children.get(id) ?? [];
  const hidden = new Set(below.filter((each) => each.kind === "job").slice(MOST_JOBS));
  const address = addressOf(kind, name);
  const title = [h("span.faint", null, kind), " ", address ? link(address, name) : linked(name)];
  const more = h("span.faint", null, `and ${counted(hidden.size, "more job")}`);
  return [
    row(id, depth, title, mailbox == null ? "" : number(mailbox), number(restarts)),
    ...below.flatMap((each) => (hidden.has(each) ? [] : rows(each, children, depth + 1))),
    ...(hidden.size ? [row(`${id} more`, depth + 1, more, "", "")] : []),
  ];
}

/** Other actors are named by an id, or have no view. @param {string} kind @param {string} name */
function addressOf(kind, name) {
  if (kind === "session" || kind === "team") return `${kind}:${name}`;
  if (["agent", "subagent", "turn"].includes(kind)) return `agent:${name}`;
  if (kind === "task") return `task:${name.split("/").at(-1)}`;
  return kind === "handoff" ? `chain:${name}` : null;
}

/** @param {string} key @param {number} depth @param {import("../dom.js").Content} title @param {string[]} cells */
function row(key, depth, title, ...cells) {
  return h(
    "tr",
    { "data-key": key },
    h("th", { scope: "row", style: `--depth:${depth}` }, title),
    cells.map((text) => h("td", null, text)),
  );
}

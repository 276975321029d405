import { app } from "../app.js";
import { h, patch } from "../dom.js";
import { ask } from "../feed.js";
import {
  action,
  ago,
  andMore,
  block,
  complaints,
  facts,
  heading,
  link,
  linked,
  row,
  section,
} from "../parts.js";

/** @type {import("./index.js").View["mount"]} */
export function mount(root, id, signal) {
  const body = h("div");
  const { problem, complain } = complaints();
  root.append(problem, body);
  let chosen = "";
  const change = (/** @type {{ target: HTMLSelectElement }} */ event) => {
    chosen = event.target.value;
    app.refresh();
  };
  return async () => {
    const view = await ask("page.ticket", { id }, signal);
    const { node, info, team } = view;
    const others = view.members.filter((name) => name !== info.holder);
    if (!others.includes(chosen)) chosen = "";
    const reassign = () =>
      ask("ticket.update", {
        team: team.label,
        ticket: id,
        action: "reassign",
        member: chosen,
        revision: info.revision,
      });
    const options = ["", ...others].map((value) =>
      h("option", { value, selected: value === chosen }, value || "Give to…"),
    );
    const isOpen = ["ready", "claimed"].includes(info.status) && !info.job;
    const tools = isOpen && [
      h("select", { "aria-label": "Give to", change }, options),
      chosen && action("Reassign", reassign, complain),
    ];
    patch(
      body,
      heading(info.status === "done" ? { ...node, detail: "" } : node, tools),
      facts([
        ["Team", link(team.id, team.label)],
        [
          info.status === "done" ? "Last held by" : "Holder",
          view.holder ? link(view.holder, info.holder) : info.holder,
        ],
        ["Revision", info.revision],
        ["Writes to", info.scopes.join(", ")],
        ["Must pass", info.checks.join(" && ")],
        ["Merges into", info.merges_into],
        ["Submitted as", info.job && link(info.job)],
      ]),
      info.description && section("Description", block(info.description)),
      info.result && section("Result", block(info.result)),
      related("Needs", view.needs, view.more_needs),
      related("Needed by", view.dependents, view.more_dependents),
      section("History", h("ol.history", null, info.history.map(entry))),
    );
  };
}

/** @param {string} title @param {Feed.Node[]} nodes @param {number} more */
function related(title, nodes, more) {
  const rest = andMore("p", more);
  return nodes.length > 0 && section(title, [nodes.map((node) => row(node)), rest]);
}

/** @param {Feed.TicketInfo["history"][number]} entry */
function entry({ at, by, what, text }) {
  if (what === "returned") {
    const words = h("span.words", null, `returned to ${by}`, block(text));
    return h("li", null, ago(at), words);
  }
  const deed = what === "lapsed" ? `the claim of ${by} lapsed` : `${what} by ${by ?? "a person"}`;
  const rest = text && (what === "assigned" ? ` to ${text}` : `: ${text}`);
  return h("li", null, ago(at), h("span.words", null, deed, linked(rest)));
}

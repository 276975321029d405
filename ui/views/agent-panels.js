// What stands beside an agent's transcript.

import { agree } from "../asking.js";
import { h } from "../dom.js";
import { ask } from "../feed.js";
import { action, link, linked, number, section, status } from "../parts.js";

/** @typedef {(message: string) => void} Complain */

/** @param {Feed.Board} board */
export function todos(board) {
  const items = board.todos.map((todo) =>
    h(
      "li",
      { "data-key": todo.id, title: todo.id },
      status(todo.status),
      h(
        "div",
        null,
        linked(todo.title),
        [todo.evidence, todo.note].map((text) => text && h("p.faint", null, linked(text))),
      ),
    ),
  );
  return section("Todos", [h("p.faint", null, board.status_line), h("ul.todos", null, items)]);
}

const AS_TODO = { pending: "pending", in_progress: "active", completed: "done" };

/** @param {Feed.PlanEntry[]} entries */
export function plan(entries) {
  const items = entries.map((each) =>
    h("li", null, status(AS_TODO[each.status ?? "pending"]), h("div", null, linked(each.text))),
  );
  return items.length > 0 && section("Its own plan", h("ul.todos", null, items));
}

/** @param {Feed.Board} board @param {string} session @param {Complain} complain */
export function pins(board, session, complain) {
  const remove = (/** @type {string} */ text) => async () =>
    (await agree("Remove this pin?", "Yes, remove", [text])) &&
    ask("todo.pin", { session, text, remove: true });
  const items = board.pins.map((text) =>
    h(
      "li",
      { "data-key": text },
      h("p.words", null, linked(text)),
      action("Remove", remove(text), complain),
    ),
  );
  return items.length > 0 && section("Pins", h("ul.pins", null, items));
}

/** @param {Feed.AgentView} view @param {(name: string) => void} writeTo @param {Complain} complain */
export function subagents(view, writeTo, complain) {
  const items = view.subagents.map((each) => {
    const { node, depth, mode, model, permissions, jobs, more_jobs } = each;
    const { session, busy, closed } = each.reach;
    const started = [linked(jobs.join(", ")), more_jobs > 0 && ` and ${number(more_jobs)} more`];
    return h(
      "li",
      { "data-key": session, "aria-label": session, style: `--depth:${Math.min(depth, 6)}` },
      h(
        "div",
        null,
        link(`agent:${session}`, session.split("/").at(-1), { class: "label", title: session }),
        status(node.status),
      ),
      node.detail && h("p.faint", null, linked(node.detail)),
      h("p.faint.words", null, [mode, model, permissions].filter(Boolean).join(" · ")),
      jobs.length > 0 && h("p.faint", null, link(`session:${session}`, "Jobs"), ": ", ...started),
      h(
        "div",
        null,
        !closed && h("button", { click: () => writeTo(session) }, "Message"),
        busy && action("Interrupt", () => ask("conversation.interrupt", { session }), complain),
      ),
    );
  });
  const more = view.more_subagents > 0 && `${number(view.more_subagents)} more are not shown.`;
  return (
    items.length > 0 &&
    section("Subagents", [h("ul.subagents", null, items), more && h("p.faint", null, more)])
  );
}

/** @param {Feed.AgentView} view */
export function usage({ info, allowances }) {
  const accounts = [{ name: "This agent", used: info.usage, cost: info.cost }];
  if (info.subagents)
    accounts.push({ name: "Its tree", used: info.tree_usage, cost: info.tree_cost });
  /** @param {string} name @param {(account: (typeof accounts)[0]) => string} cell */
  const line = (name, cell) =>
    h(
      "tr",
      null,
      h("th", { scope: "row" }, name),
      accounts.map((each) => h("td", null, cell(each))),
    );
  const table = h(
    "table.usage",
    null,
    h(
      "tr",
      null,
      h("td"),
      accounts.map(({ name }) => h("th", { scope: "col" }, name)),
    ),
    line("Tokens in", ({ used }) => number(used.input_tokens)),
    accounts.some(({ used }) => used.cached_tokens) &&
      line("of them cached", ({ used }) => number(used.cached_tokens)),
    line("Tokens out", ({ used }) => number(used.output_tokens)),
    accounts.some(({ cost }) => cost !== null) &&
      line("Cost", ({ cost }) => cost?.toFixed(cost < 1 ? 4 : 2) ?? "unknown"),
  );
  const { model, effort, permissions } = info.settings;
  const settings = [
    model && `Model: ${model}.`,
    effort && `Effort: ${effort}.`,
    permissions && `Permissions: ${permissions}.`,
  ].filter(Boolean);
  const budgets = allowances.map(({ session, budget, tokens, subagents }) => {
    const parts = [
      budget.tokens === null
        ? "no token limit"
        : `${number(tokens)} of ${number(budget.tokens)} tokens`,
      `${number(subagents)} of ${number(budget.subagents)} subagents`,
      `${number(budget.concurrency)} at once`,
      `${budget.depth} deep`,
    ];
    const whose = session === info.session ? "Budget" : `Budget of ${session}`;
    return h("p.faint.note", null, `${whose}: ${parts.join(", ")}.`);
  });
  return section("Usage", [
    table,
    budgets,
    settings.length > 0 && h("p.faint.note", null, settings.join(" ")),
  ]);
}

// Goals and schedules: the view of one, and the sections of a session's or an agent's view.

import { agree } from "../asking.js";
import { h, patch } from "../dom.js";
import { ask } from "../feed.js";
import { say } from "../outcome.js";
import {
  action,
  block,
  complaints,
  facts,
  heading,
  left,
  link,
  linked,
  moment,
  number,
  section,
  sessionLink,
  status,
} from "../parts.js";

/** @typedef {(message: string) => void} Complain */

/** @type {import("./index.js").View["mount"]} */
export function mount(root, id, signal) {
  const body = h("div");
  const { problem, complain } = complaints();
  root.append(problem, body);
  return async () => {
    const { goal, schedules } = await ask("page.ahead", { id }, signal);
    if (goal) {
      const { session, rounds, max_rounds, set_by, objective, reason } = goal.info;
      return patch(
        body,
        heading(goal.node, goalTools(goal, complain)),
        facts([
          ["Session", sessionLink(session)],
          ["Rounds", `${number(rounds)} of ${number(max_rounds)}`],
          ["Set by", set_by === "person" ? "a person" : "its agent"],
        ]),
        section("Objective", block(objective)),
        reason && section("Reason", block(reason)),
      );
    }
    const [{ node, info }] = schedules;
    patch(
      body,
      heading(node, scheduleTools(info, complain)),
      facts([
        ["Session", sessionLink(info.session)],
        ["Next", info.due && moment(info.due)],
        ["Fired", number(info.fired)],
        ["Skipped", info.skipped > 0 && number(info.skipped)],
        ["Last fired", info.fired_at && moment(info.fired_at)],
        ["Last job", !info.prompt && info.last && link(info.last)],
      ]),
      section(
        info.prompt ? "Prompt" : info.workflow ? "Workflow" : "Command",
        block(info.prompt ?? info.command ?? `${info.workflow}(${info.arguments})`),
      ),
    );
  };
}

/** @param {Feed.Ahead} ahead @param {Complain} complain */
export function aheadSections({ goal, schedules, more_schedules }, complain) {
  const items = schedules.map(({ node, info }) =>
    item(node, info.due ? `; next ${moment(info.due)}` : "", scheduleTools(info, complain)),
  );
  const more = more_schedules > 0 && h("p.faint", null, `${number(more_schedules)} more.`);
  return [
    goal && section("Goal", h("ul.plans", null, item(goal.node, "", goalTools(goal, complain)))),
    items.length > 0 && section("Schedules", [h("ul.plans", null, items), more]),
  ];
}

/** @param {Feed.Node} node @param {string} when @param {import("../dom.js").Content} tools */
function item(node, when, tools) {
  return h(
    "li",
    { "data-key": node.id },
    link(node.id, node.label),
    h("p.faint", null, linked(node.detail), when, node.due && [", ", left(node.due)]),
    h("div", null, status(node.status), tools),
  );
}

/** @param {Feed.GoalRow} goal @param {Complain} complain */
function goalTools({ info: { session, status: state }, raise_to }, complain) {
  if (state === "complete") return null;
  const pause = () => ask("goal.update", { session, status: "paused" });
  const resume = () => ask("goal.update", { session, status: "active", max_rounds: raise_to });
  const complete = async () =>
    (await agree(`Complete the goal of ${session}?`, "Yes, complete", [
      "Start no more rounds for it. It cannot be resumed",
    ])) && ask("goal.update", { session, status: "complete" });
  return [
    state === "active"
      ? action("Pause", pause, complain)
      : action(raise_to ? `Resume, up to ${number(raise_to)} rounds` : "Resume", resume, complain),
    action("Complete", complete, complain),
  ];
}

/** @param {Feed.ScheduleInfo} info @param {Complain} complain */
function scheduleTools({ id, label, status: state }, complain) {
  if (state !== "active" && state !== "paused") return null;
  const update = (/** @type {"pause" | "resume" | "delete"} */ verb) =>
    ask("schedule.update", { schedule: id, action: verb });
  const remove = async () => {
    if (!(await agree(`Delete ${id}?`, "Yes, delete", [`Never fire “${label}” again`]))) return;
    await update("delete");
    say(`Deleted ${id}.`);
  };
  return [
    state === "active"
      ? action("Pause", () => update("pause"), complain)
      : action("Resume", () => update("resume"), complain),
    action("Delete", remove, complain),
  ];
}

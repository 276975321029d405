// What the list of tasks and the view of one share.

import { propose } from "../composer.js";
import { h, patch } from "../dom.js";
import { ask } from "../feed.js";

export const STATES = ["active", "blocked", "review", "planning", "paused", "completed"];

/** @type {Map<string, HTMLInputElement>} */
const fields = new Map();

/** Built once, so what is typed outlasts the view. @param {string} label */
export function field(label, tag = "input", owner = "") {
  const props = { "aria-label": label, placeholder: label, type: "text" };
  const made = fields.get(label + owner) ?? /** @type {HTMLInputElement} */ (h(tag, props));
  fields.set(label + owner, made);
  return made;
}

/** @param {number} closed @param {number} total */
export function progress(closed, total) {
  const bar = h("progress", { value: closed, max: total, "aria-hidden": true });
  return total > 0 && h("span.time", null, `${closed}/${total} `, bar);
}

/** Resolves to whether the person agreed. @param {string} task */
export async function remove(task) {
  const { removes, keeps } = await ask("task.delete", { task });
  const kept = keeps.length ? ["", "This stays:", ...keeps] : [];
  if (!confirm(["Delete these for good?", ...removes, ...kept].join("\n"))) return false;
  await ask("task.delete", { task, agreed: removes });
  return true;
}

/** Fills in a message to a chosen session. @param {string} label @param {() => string} text */
export function prompter(label, text) {
  const select = /** @type {HTMLSelectElement} */ (h("select", { "aria-label": "Session" }));
  const click = () => propose(select.value, text());
  const title = "Fills in a message, which you then send";
  const element = h("div.chips", { hidden: true }, h("button", { click, title }, label), select);
  /** @param {(string | null | undefined)[]} preferred */
  const draw = async (...preferred) => {
    const { branches } = await ask("page.explorer", {});
    const agents = branches.filter((each) => each.session.id.startsWith("agent:"));
    const names = new Set([...agents, ...branches].map((each) => each.name));
    const chosen = [select.value, ...preferred, ...names].find((name) => names.has(name ?? ""));
    const options = [...names].map((value) =>
      h("option", { value, selected: value === chosen }, `in ${value}`),
    );
    patch(select, options);
    element.hidden = !names.size;
    return new Map(branches.map((each) => [each.name, each.session.id]));
  };
  return { element, draw };
}

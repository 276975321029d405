// What the list of tasks and the view of one share.

import { agree } from "../asking.js";
import { propose } from "../composer.js";
import { h, patch } from "../dom.js";
import { ask } from "../feed.js";
import { say } from "../outcome.js";
import { action } from "../parts.js";
import { unsaved } from "./task-documents.js";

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
  const typed = unsaved(task);
  const effects = [
    ...removes.map((each) => `Delete ${each}`),
    ...typed.effects,
    ...keeps.map((each) => `Keep ${each}`),
  ];
  if (!(await agree(`Delete ${task} for good?`, "Yes, delete", effects))) return false;
  await ask("task.delete", { task, agreed: removes });
  typed.drop();
  say(`Deleted ${task}.`);
  return true;
}

/**
 * Fills in a message that asks a chosen session, or a new one, to use `tool`.
 * @param {string} label @param {string} tool @param {() => string} text
 * @param {(message: string) => void} complain
 */
export function prompter(label, tool, text, complain) {
  let picked = "";
  const change = () => {
    picked = select.value;
  };
  const select = /** @type {HTMLSelectElement} */ (
    h("select", { "aria-label": "Session", change })
  );
  const prompt = async () => {
    const session = select.value;
    await ask("session.open", { session });
    propose(session, text());
  };
  const button = action(label, prompt, complain);
  button.title = "Fills in a message, which you then send";
  const element = h("div.chips", { hidden: true }, button, select);

  /** @param {string} stem Names a new session. @param {(string | null | undefined)[]} preferred */
  const draw = async (stem, ...preferred) => {
    const takers = await ask("page.task_takers", { tool });
    const addresses = new Map(takers.map((each) => [each.name, each.address]));
    let fresh = stem;
    for (let n = 2; addresses.has(fresh); n += 1) fresh = `${stem}-${n}`;
    const able = takers.filter((each) => !each.obstacle).map((each) => each.name);
    const chosen = [picked, ...preferred, stem].find((name) => able.includes(name ?? ""));
    /** @param {string} value @param {string | null} remark */
    const option = (value, remark, disabled = false) =>
      h(
        "option",
        { value, disabled, selected: value === (picked === fresh ? fresh : (chosen ?? fresh)) },
        `in ${value}`,
        remark && `, ${remark}`,
      );
    patch(
      select,
      option(fresh, "a new session"),
      takers.map(({ name, obstacle }) => option(name, obstacle && `which ${obstacle}`, !!obstacle)),
    );
    element.hidden = false;
    return addresses;
  };
  return { element, draw };
}

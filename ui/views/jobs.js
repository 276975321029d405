// `jobs:failed` lists the jobs with a status, and `jobs:failed:120` those changed after that seq.

import { h } from "../dom.js";
import { jobList } from "../list.js";
import { STATUSES, words } from "../parts.js";

/** @param {string} argument */
function parse(argument) {
  const [name, after] = argument.split(":");
  return {
    status: STATUSES.find((each) => each === name) ?? null,
    changed_after: Math.max(0, Number.parseInt(after, 10) || 0),
  };
}

/** @param {string} argument */
export function title(argument) {
  const { status, changed_after } = parse(argument);
  return `Jobs${status ? `: ${words(status)}` : ""}${changed_after ? ", new" : ""}`;
}

export const isQuery = () => true;

/** @type {import("./index.js").View["mount"]} */
export function mount(root, argument, signal) {
  const query = parse(argument);
  const list = jobList(query.changed_after ? "Jobs since your last visit" : "Jobs", query, signal);
  root.append(h("h1.unseen", null, title(argument)), h("div.grows", null, list.element));
  return async () => list.refresh();
}

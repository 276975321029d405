// The table of views. A new one is a module here, and its line below.

import { h, patch } from "../dom.js";
import * as agent from "./agent.js";
import * as ahead from "./ahead.js";
import * as chain from "./chain.js";
import * as crash from "./crash.js";
import * as group from "./group.js";
import * as job from "./job.js";
import * as jobs from "./jobs.js";
import * as overview from "./overview.js";
import * as run from "./run.js";
import * as search from "./search.js";
import * as session from "./session.js";
import * as settings from "./settings.js";
import * as team from "./team.js";
import * as ticket from "./ticket.js";
import * as wait from "./wait.js";

/**
 * `mount` fills `root`, and returns the function that brings it up to date. `argument` is what
 * follows the colon in an address such as `session:build`, or the whole of an id such as `job-3`.
 * @typedef {object} View
 * @property {(argument: string) => string} [title]
 * @property {(root: HTMLElement, argument: string, signal: AbortSignal) => () => Promise<void>} mount
 */

/**
 * A view that is fetched on first use, so the first view does not wait for it.
 * @param {() => Promise<View>} load @param {View["title"]} [title] @returns {View}
 */
function later(load, title) {
  /** @type {View["mount"]} */
  const mount = (root, argument, signal) => {
    /** @type {ReturnType<View["mount"]> | undefined} */
    let refresh;
    return async () => {
      // A browser never retries an import that failed.
      if (document.body.dataset.state !== "live") return;
      const view = await load();
      if (signal.aborted) return;
      refresh ??= view.mount(root, argument, signal);
      await refresh();
    };
  };
  return { title, mount };
}

/** @type {Record<string, View>} */
const VIEWS = {
  overview,
  job,
  jobs,
  group,
  wait,
  run,
  session,
  agent,
  chain,
  team,
  ticket,
  goal: ahead,
  schedule: ahead,
  tasks: later(
    () => import("./tasks.js"),
    () => "Tasks",
  ),
  task: later(
    () => import("./task.js"),
    (name) => `Task ${name}`,
  ),
  plan: later(() => import("./plan.js")),
  search,
  settings,
  crash,
};

/** @type {View} */
const unknown = {
  mount: (root, address) => async () =>
    patch(root, h("p.empty", null, `There is no view at “${address}”.`)),
};

/** @param {string} address */
export function viewAt(address) {
  const [, name = "", argument = address] = /^([a-z]+)(?::(.*)|-\d+)?$/s.exec(address) ?? [];
  const view = Object.hasOwn(VIEWS, name) ? VIEWS[name] : unknown;
  return {
    title: view.title?.(argument) ?? address,
    /** @param {HTMLElement} root @param {AbortSignal} signal */
    mount: (root, signal) => view.mount(root, argument, signal),
  };
}

// The view at an address is the module here that is named by the address's first word.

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
 * @property {(argument: string) => boolean} [isQuery] Whether it asks for a place or a result. A link
 *   to it then starts afresh, where a link to any other view returns to it as it was left.
 * @property {(root: HTMLElement, argument: string, signal: AbortSignal) => () => Promise<void>} mount
 */

/** @type {Set<string>} */
const fetched = new Set();

/**
 * A view that is fetched on first use, so the first view does not wait for it.
 * @param {string} name @param {string} address @returns {View}
 */
function later(name, address) {
  const words = `${name.charAt(0).toUpperCase()}${address.slice(1).replace(":", " ")}`;
  const title = () => (/^[a-z]+(:|$)/.test(address) ? words : address);
  /** @type {View["mount"]} */
  const mount = (root, argument, signal) => {
    /** @type {ReturnType<View["mount"]> | undefined} */
    let refresh;
    return async () => {
      // A browser never retries an import that failed.
      if (!fetched.has(name) && document.body.dataset.state !== "live") return;
      /** @type {Partial<View>} */
      const view = name ? await import(`./${name}.js`).catch(() => ({})) : {};
      fetched.add(name);
      if (signal.aborted) return;
      if (!view.mount) return patch(root, h("p.empty", null, `There is no view at “${address}”.`));
      refresh ??= view.mount(root, argument, signal);
      await refresh();
    };
  };
  return { title, mount };
}

/** Those that come with the page. No other needs a line here. @type {Record<string, View>} */
const AT_HAND = {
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
  search,
  settings,
  crash,
};

/** @param {string} address */
export function viewAt(address) {
  const [, name = "", argument = address] = /^([a-z]+)(?::(.*)|-\d+)?$/s.exec(address) ?? [];
  const view = Object.hasOwn(AT_HAND, name) ? AT_HAND[name] : later(name, address);
  return {
    title: view.title?.(argument) ?? address,
    isQuery: view.isQuery?.(argument) ?? false,
    /** @param {HTMLElement} root @param {AbortSignal} signal */
    mount: (root, signal) => view.mount(root, argument, signal),
  };
}

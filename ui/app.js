// What every view shares: the latest tick, and the little that this browser remembers.

import { Refusal, sleep, unlessDropped } from "./feed.js";

export const app = {
  /** @type {Feed.Tick} */
  tick: /** @type {any} */ (null),
  /** The runtime's clock, less this browser's. */
  skew: 0,
  /** The seq of the last visit, or null on the first. @type {number | null} */
  visited: null,
  /** @type {(address: string, aside?: boolean) => void} */
  open: () => {},
  /** Bring everything on screen up to date. @type {() => void} */
  refresh: () => {},
};

export function preferences() {
  return /** @type {Required<Feed.Preferences>} */ (app.tick.settings.preferences);
}

export function now() {
  return Date.now() / 1000 + app.skew;
}

/** An address is a view's name or an id. The token rides along, so a reload or a new tab works. */
export function linkTo(/** @type {string} */ address) {
  const token = new URLSearchParams(location.hash.slice(1)).get("token") ?? "";
  return `#${new URLSearchParams(address === "overview" ? { token } : { token, view: address })}`;
}

/** @typedef {"layout" | "dismissed" | "seen" | "queue"} Memory */

/** Ports are reused, so what is remembered is filed under the store. @param {Memory} name */
export function recall(name) {
  try {
    return JSON.parse(localStorage.getItem(`${name} ${app.tick.store}`) ?? "null");
  } catch {
    return null;
  }
}

/** @param {Memory} name @param {unknown} value */
export function remember(name, value) {
  try {
    localStorage.setItem(`${name} ${app.tick.store}`, JSON.stringify(value));
  } catch {
    // Storage is full or forbidden. The page works without it.
  }
}

/**
 * Returns a function that asks for `work` to be done. Asking during it means once more afterwards,
 * after a rest that keeps a large store's slow answers from taking up the runtime's time.
 * @param {() => Promise<unknown>} work
 */
export function coalesced(work) {
  let busy = false;
  let wanted = false;
  return async () => {
    wanted = true;
    if (busy) return;
    busy = true;
    try {
      while (wanted) {
        wanted = false;
        const started = performance.now();
        await work().catch(unlessDropped);
        if (wanted) await sleep(Math.min(2000, 3 * (performance.now() - started)));
      }
    } finally {
      busy = false;
    }
  };
}

/** The message of a refusal, to be shown. Anything else is a bug. @param {unknown} error */
export function messageOf(error) {
  if (error instanceof Refusal) return error.message;
  throw error;
}

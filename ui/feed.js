// The one connection to the runtime. All data comes through it, and it comes back by itself.

import { byLabel } from "./labels.js";

/** A silent runtime is connected, but does not answer. @typedef {"live" | "silent" | "lost" | "refused"} State */

const PROTOCOL = 1;
const PULSE_MS = 2000;
const PATIENCE_MS = 5000;
export const NOT_CONNECTED = "The runtime is not connected.";

/** The runtime said no. Its message is for the user. */
export class Refusal extends Error {
  /** @param {string} code @param {string} message */
  constructor(code, message) {
    super(message);
    this.code = code;
  }
}

/** @type {WebSocket | null} */
let socket = null;
let lastId = 0;
/** @type {Map<number, { op: keyof Feed.Operations, resolve: (value: any) => void, reject: (error: Error) => void }>} */
const pending = new Map();

/**
 * Rejects with a Refusal, whose code is "dropped" if the connection is lost or `signal` aborts.
 * @template {keyof Feed.Operations} Op
 * @param {Op} op @param {Feed.Operations[Op]["args"]} args @param {AbortSignal} [signal]
 * @returns {Promise<Feed.Operations[Op]["result"]>}
 */
export function ask(op, args, signal) {
  return new Promise((resolve, reject) => {
    const sentOn = socket;
    if (sentOn?.readyState !== WebSocket.OPEN || signal?.aborted) return reject(dropped());
    const id = ++lastId;
    const abort = () => {
      if (sentOn.readyState === WebSocket.OPEN) sentOn.send(JSON.stringify({ cancel: id }));
      pending.get(id)?.reject(dropped());
    };
    /** @param {(value: any) => void} then */
    const settle = (then) => (/** @type {unknown} */ value) => {
      pending.delete(id);
      signal?.removeEventListener("abort", abort);
      then(value);
    };
    pending.set(id, { op, resolve: settle(resolve), reject: settle(reject) });
    signal?.addEventListener("abort", abort);
    sentOn.send(JSON.stringify({ id, op, args }));
  });
}

function dropped() {
  return new Refusal("dropped", NOT_CONNECTED);
}

/** For `catch`: a dropped request is made again by the next refresh. @param {unknown} error */
export function unlessDropped(error) {
  if (!(error instanceof Refusal && error.code === "dropped")) throw error;
}

/** @param {number} ms */
export function sleep(ms) {
  return new Promise((resolve) => setTimeout(resolve, ms));
}

/** @param {string} token @param {(state: State) => void} report */
export async function stayConnected(token, report) {
  for (let pause = 200; ; pause = Math.min(2 * pause, 2000)) {
    const known = await hasToken(token).catch(() => null);
    if (known) {
      await converse(token, (state) => {
        pause = 100;
        report(state);
      });
    }
    report(known === false ? "refused" : "lost");
    await sleep(pause);
  }
}

/**
 * Another program may have taken the port. It gets no token until it proves that it has it.
 * @param {string} token
 */
async function hasToken(token) {
  const nonce = crypto.randomUUID();
  const answer = await (await fetch(`proof?nonce=${nonce}`)).json();
  const encoder = new TextEncoder();
  const algorithm = { name: "HMAC", hash: "SHA-256" };
  const key = await crypto.subtle.importKey("raw", encoder.encode(token), algorithm, false, [
    "sign",
  ]);
  const signed = await crypto.subtle.sign("HMAC", key, encoder.encode(`${location.port}:${nonce}`));
  const expected = [...new Uint8Array(signed)].map((n) => n.toString(16).padStart(2, "0")).join("");
  if (answer.proof === expected && answer.protocol !== PROTOCOL) location.reload();
  return answer.proof === expected;
}

/** Resolves when the connection closes. @param {string} token @param {(state: State) => void} report */
function converse(token, report) {
  return new Promise((resolve) => {
    const next = new WebSocket(
      `ws://${location.host}/feed?watch=no&token=${encodeURIComponent(token)}`,
    );
    next.onopen = () => {
      socket = next;
      report("live");
      takePulse(next, report);
    };
    next.onmessage = ({ data }) => {
      const { id, result, error } = JSON.parse(data);
      const request = pending.get(id);
      if (!request) return;
      if (!error) return request.resolve(result);
      const message = error.problems ? byLabel(request.op, error.problems) : error.message;
      request.reject(new Refusal(error.code, message));
    };
    next.onclose = () => {
      socket = null;
      for (const request of [...pending.values()]) request.reject(dropped());
      resolve(undefined);
    };
  });
}

/**
 * A stopped process keeps its connections open. Nothing is sent to one, since it would be done at
 * some later time that nobody expects.
 * @param {WebSocket} open @param {(state: State) => void} report
 */
async function takePulse(open, report) {
  for (await sleep(PULSE_MS); socket === open; await sleep(PULSE_MS)) {
    const answered = ask("feed.hello", {}).then(
      () => true,
      () => open.readyState === WebSocket.OPEN,
    );
    if ((await Promise.race([answered, sleep(PATIENCE_MS)])) !== undefined) continue;
    socket = null;
    report("silent");
    if (!(await answered)) return;
    socket = open;
    report("live");
  }
}

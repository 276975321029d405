// The pieces that views share. A status is always a shape and a word, never a colour alone.

import { app, linkTo, messageOf, now } from "./app.js";
import { h, patch } from "./dom.js";
import { guarded } from "./guard.js";
import { isNear, say, showRefusal, withdrawRefusals } from "./outcome.js";

/** @typedef {import("./dom.js").Content} Content */
/** @typedef {Omit<Feed.Node, "due"> & Partial<Feed.Node>} Line */

const RING = "M8 2.5a5.5 5.5 0 1 0 0 11a5.5 5.5 0 1 0 0-11";
/** @type {Record<string, string>} */
const ICONS = {
  menu: "M2.5 4h11M2.5 8h11M2.5 12h11",
  close: "M4.5 4.5l7 7M11.5 4.5l-7 7",
  right: "M2.5 3.5h11v9h-11zM8 3.5v9",
  down: "M2.5 3.5h11v9h-11zM2.5 8h11",
  move: "M2.5 8h9M8.5 5l3 3l-3 3M13.5 3.5v9",
  reopen: "M3 6.5h6.5a3 3 0 0 1 0 6H6M5.5 4L3 6.5L5.5 9",
  twisty: "M6.5 4.5L10 8l-3.5 3.5",
  good: "M3.5 8.5l3 3l6-7",
  bad: "M4 4l8 8M12 4l-8 8",
  busy: "M5 3.5v9l7.5-4.5z",
  ahead: RING,
  held: "M5.5 4v8M10.5 4v8",
  late: `${RING}M8 5v3l2 1.5`,
  unknown: "M5.5 6a2.5 2.5 0 1 1 3.5 2.3c-.7.3-1 .8-1 1.5M8 12.4v.1",
  off: "M4 8h8",
};
/** The shape of each status; its colour goes with the shape. @type {Record<string, string>} */
const SHAPES = Object.fromEntries(
  Object.entries({
    good: "succeeded finished resumed ready received elapsed printed done ok complete completed delivered fired committed unchanged",
    bad: "failed crashed gave_up needs_person danger deadlocked damaged conflict refused",
    busy: "running open working active head claimed applying",
    ahead: "queued pending planning",
    held: "waiting paused",
    late: "timed_out warning",
    unknown: "lost interrupted restarted asking unattended blocked review requires-approval",
  }).flatMap(([shape, statuses]) => statuses.split(" ").map((status) => [status, shape])),
);

export const STATUSES = /** @type {const} */ ([
  "running",
  "queued",
  "succeeded",
  "failed",
  "timed_out",
  "lost",
  "cancelled",
]);

export const shapeOf = (/** @type {string} */ status) => SHAPES[status] ?? "off";
export const words = (/** @type {string} */ status) =>
  status.replace("requires-approval", "asking").replaceAll("_", " ");
export const number = (/** @type {number} */ n) => n.toLocaleString("en");
/** @param {number} n @param {string} noun */
export const counted = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;

export function icon(/** @type {string} */ name) {
  return h(
    "svg.icon",
    { viewBox: "0 0 16 16", "aria-hidden": true },
    h("path", { d: ICONS[name] }),
  );
}

/** @param {string} name @param {string} label @param {() => void} click @param {string} [key] */
export function iconButton(name, label, click, key) {
  return h(
    "button.quiet",
    { "aria-label": label, title: key ? `${label} (${key})` : label, click },
    icon(name),
  );
}

/** With `brief`, the word is there only for screen readers and on hover. @param {string} name */
export function status(name, brief = false, shape = shapeOf(name)) {
  const word = h("span", { class: brief && "unseen" }, words(name));
  return h("span.status", { class: shape, title: brief && words(name) }, icon(shape), word);
}

/** A ready wait is over, but a ready ticket is still to do. @param {{ id: string, status: string }} node */
export function statusOf({ id, status: name }, brief = false) {
  return status(name, brief, name === "ready" && id.startsWith("ticket") ? "ahead" : undefined);
}

/** @param {string} address @param {Content} content @param {import("./dom.js").Props} [props] */
export function link(address, content = address, props = {}) {
  return h("a", { href: linkTo(address), "data-open": address, ...props }, content);
}

const MOST_LINKS = 200;
// Beside a slash or before a suffix, it is a part of a path or a name.
const ID =
  /(?<![\w/-])((?:job|group|wait|run|pool|team|ticket|mail|goal|schedule|plan|approval|crash|session)-[1-9]\d*)(?![\w/-]|\.[a-z])/;

/** @param {string} id */
const linkOfId = (id) => link(id.startsWith("session") ? `transcript:${id}` : id, id);

/** Text, with the ids in it as links. Anything else is left as it is. @param {Content} text */
export function linked(text) {
  if (typeof text !== "string") return /** @type {import("./dom.js").Part[]} */ ([text].flat(3));
  const parts = text.split(ID);
  const start = parts.slice(0, 2 * MOST_LINKS).map((part, n) => (n % 2 ? linkOfId(part) : part));
  return [...start, parts.slice(2 * MOST_LINKS).join("")];
}

/** A long text in a box that scrolls. @param {string} text */
export const block = (text) => h("pre.block", { tabindex: 0 }, linked(text));

export function duration(/** @type {number} */ seconds) {
  if (seconds < 0.9995) return `${Math.round(Math.max(0, seconds) * 1000)} ms`;
  if (seconds < 59.95) return `${seconds.toFixed(1)} s`;
  const [whole, minutes] = [Math.round(seconds), Math.floor(Math.round(seconds) / 60)];
  return minutes < 60
    ? `${minutes} m ${whole % 60} s`
    : `${Math.floor(minutes / 60)} h ${minutes % 60} m`;
}

export function bytes(/** @type {number} */ size) {
  const power = Math.min(3, Math.floor(Math.log10(Math.max(1, size)) / 3));
  return `${(size / 1000 ** power).toFixed(power ? 1 : 0)} ${["B", "kB", "MB", "GB"][power]}`;
}

function age(/** @type {number} */ at) {
  const seconds = now() - at;
  if (seconds < 10) return "just now";
  if (seconds < 60) return `${Math.floor(seconds)} s ago`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)} m ago`;
  return seconds < 86400
    ? `${Math.floor(seconds / 3600)} h ago`
    : `${Math.floor(seconds / 86400)} d ago`;
}

export const moment = (/** @type {number} */ at) => new Date(at * 1000).toLocaleString();

export function ago(/** @type {number | null} */ at) {
  return at == null ? null : h("span.time", { "data-ago": at, title: moment(at) }, age(at));
}

function remaining(/** @type {number} */ due) {
  const seconds = Math.ceil(due - now());
  return seconds > 0 ? `${seconds < 60 ? `${seconds} s` : duration(seconds)} left` : "due";
}

/** A clock that counts down. @param {number | null | undefined} due */
export function left(due) {
  return due ? h("span.time", { "data-due": due, title: moment(due) }, remaining(due)) : null;
}

/** A time to come, and how long it is until then. @param {number | null} due */
export const coming = (due) => due && [moment(due), " ", left(due)];

/** How long it took, or while it runs, a clock. @param {Line} node */
function elapsed(node) {
  if (shapeOf(node.status) === "busy" && node.elapsed_s != null && node.at) {
    return h("span.time", { "data-since": node.at }, duration(node.elapsed_s));
  }
  return node.elapsed_s == null ? null : h("span.time", null, duration(node.elapsed_s));
}

export function tickClocks() {
  if (document.hidden || document.body.dataset.state !== "live") return;
  for (const clock of /** @type {NodeListOf<HTMLElement>} */ (
    document.querySelectorAll("[data-since], [data-ago], [data-due]")
  )) {
    const { since, ago: at, due } = clock.dataset;
    const text = since ? duration(now() - Number(since)) : due ? remaining(+due) : age(Number(at));
    if (clock.textContent !== text) clock.textContent = text;
  }
}

export const sessionLink = (/** @type {string} */ name) => link(`session:${name}`, name);

/**
 * The last line of a list that leaves some items out.
 * @param {"p" | "li"} tag
 * @param {number} more
 */
export const andMore = (tag, more) =>
  more > 0 && h(`${tag}.faint`, null, `and ${number(more)} more`);

/**
 * One line that links to a thing.
 * @param {Line} node
 * @param {{ detail?: Content, end?: Content, props?: import("./dom.js").Props }} [options]
 */
export function row(node, { detail = node.detail, end = elapsed(node), props = {} } = {}) {
  const cells = [
    statusOf(node),
    h("span.id", null, node.id.split(":")[0]),
    h(
      "span.what",
      { title: node.label },
      h("span.label", null, node.label),
      h("span.detail", { title: typeof detail === "string" && detail }, linked(detail)),
    ),
    h("span.end", null, left(node.due) ?? end),
  ];
  return link(node.id, cells, { class: "row", "data-key": node.id, ...props });
}

/** @param {string} title @param {Content} content @param {Content} [tools] */
export function section(title, content, tools) {
  const head = h("div.heading", null, h("h2", null, title), tools);
  return h("section", { "data-key": title, "aria-label": title }, head, content);
}

/** @param {Line} node @param {Content} [tools] */
export function heading(node, tools) {
  return h(
    "header.title",
    null,
    h("h1", { title: node.label }, linked(node.label)),
    h("div.actions", null, tools),
    h(
      "p.summary",
      null,
      statusOf(node),
      elapsed(node),
      node.detail && h("span", null, linked(node.detail)),
      left(node.due),
    ),
  );
}

/** Pairs whose value is missing are left out. @param {[string, Content][]} pairs */
export function facts(pairs) {
  const known = pairs.filter(([, value]) => value != null && value !== false && value !== "");
  return h(
    "dl.facts",
    null,
    known.map(([name, value]) =>
      h("div", { "data-key": name }, h("dt", null, name), h("dd", null, linked(value))),
    ),
  );
}

/** Exact counts, as a bar with its legend. @param {Record<string, number>} counts */
export function stateBar(counts) {
  const order = ["succeeded", "failed", "timed_out", "lost", "cancelled", "running", "queued"];
  const present = order.filter((name) => counts[name]);
  return h(
    "div.states",
    null,
    h(
      "div.meter",
      { "aria-hidden": true },
      present.map((name) =>
        h("span", { class: shapeOf(name), style: `flex-grow:${counts[name]}` }),
      ),
    ),
    h(
      "p.summary",
      null,
      present.map((name) =>
        h("span.count", null, h("b", null, number(counts[name])), " ", status(name)),
      ),
    ),
  );
}

/** Where a refusal is shown, and the function that shows it. If that is far off, it floats. */
export function complaints() {
  const problem = h("p.problem", { role: "alert" });
  const complain = (/** @type {string} */ message) => {
    showRefusal(problem, message);
    if (!message || isNear(problem)) return;
    patch(problem);
    say(message, true);
  };
  return { problem, complain };
}

/**
 * A button for an operation that changes something. A refusal goes to `complain`.
 * @param {string} label @param {() => Promise<unknown>} act @param {(message: string) => void} complain
 */
export function action(label, act, complain) {
  const click = async () => {
    withdrawRefusals();
    await act().catch((error) => complain(messageOf(error)));
    app.refresh();
  };
  return guarded(h("button", { click, "data-key": label }, label));
}

/** @param {Feed.Excerpt} found */
export function excerpt(found) {
  return [found.before, h("mark", null, found.match), found.after];
}

/** @type {Record<string, string>} */
const DIFF_COLOURS = { "+": "green", "-": "red", "@": "grey" };

/** The lines of a unified diff, each in its colour. @param {string} diff */
export function diffLines(diff) {
  return diff.split(/^/m).map((line) => h("span", { class: DIFF_COLOURS[line[0]] }, line));
}

// A task's documents. What is typed is kept until it is saved or discarded, or its task goes.

import { app, coalesced, messageOf } from "../app.js";
import { agree } from "../asking.js";
import { h, patch } from "../dom.js";
import { ask } from "../feed.js";
import { submits } from "../forms.js";
import { action, block, complaints, diffLines, section } from "../parts.js";

const EDITABLE = /** @type {const} */ (["handoff", "goal", "frozen", "state", "log", "notes"]);
/** A new task may take a deleted one's name. @typedef {Pick<Feed.TaskInfo, "slug" | "created_at">} Owner */
/**
 * Each with the revision that it began at, and the one that the person has been `warned` of.
 * @type {Map<string, Feed.Passage & { warned?: string, owner: Owner }>}
 */
const drafts = new Map();
/** @type {Map<string, string>} */
const shown = new Map();
addEventListener("beforeunload", (event) => drafts.size && event.preventDefault());
/** Drafts whose task was deleted elsewhere. They can only be read. @type {Map<string, string>} */
const orphans = new Map();

/** Its drafts, each with its key. @param {string} slug */
const draftsOf = (slug) => [...drafts].filter(([, draft]) => draft.owner.slug === slug);

/** What deleting a task would lose, and the function that drops it. @param {string} slug */
export function unsaved(slug) {
  const found = draftsOf(slug);
  const drop = () => {
    for (const [key] of found) drafts.delete(key);
  };
  return { effects: found.map(([, { name }]) => losing(name)), drop };
}

const losing = (/** @type {string} */ name) => `Lose your unsaved changes to ${name}.md`;

/** @param {(owner: Owner, key: string) => boolean} isGone */
export function orphan(isGone) {
  for (const [key, { owner, text }] of drafts) {
    if (!isGone(owner, key)) continue;
    drafts.delete(key);
    orphans.set(key, text);
  }
}

/** With the first `match` marked, if it is still there. @param {string} text @param {string} [match] */
function marked(text, match) {
  const at = match ? text.indexOf(match) : -1;
  if (!match || at < 0) return text;
  return [text.slice(0, at), h("mark", null, match), text.slice(at + match.length)];
}

/**
 * @param {string} task @param {{ document: string, text: string } | null} place Where to open.
 * @param {AbortSignal} signal
 */
export function documents(task, place, signal) {
  let chosen = place?.document ?? shown.get(task) ?? "handoff";
  const [tabs, tools, body] = [h("div.chips"), h("div.chips"), h("div")];
  const { problem, complain } = complaints();
  const box = /** @type {HTMLTextAreaElement} */ (h("textarea", { rows: 14, hidden: true }));
  /** @type {Feed.Passage | string} */
  let read = "";
  /** @type {string[]} */
  let names = [...EDITABLE];
  /** What replacing the file with the draft would change, and the two texts that were compared. */
  let conflict = { old: "", new: "", diff: "" };
  const compare = coalesced(async () => {
    const draft = typeof read !== "string" && drafts.get(`${task}/${read.name}`);
    if (!draft || typeof read === "string") return;
    const texts = { old: read.text, new: draft.text };
    conflict = { ...texts, diff: await ask("page.diff", texts, signal) };
    draw();
  });
  /** @type {Owner} */
  let owner = { slug: task, created_at: null };

  const draw = () => {
    const name = chosen;
    const key = `${task}/${name}`;
    const draft = drafts.get(key);
    const file = typeof read !== "string" && read.name === name ? read : null;
    const document = EDITABLE.find((each) => each === name);
    const tab = (/** @type {string} */ each) => {
      const click = () => {
        chosen = each;
        shown.set(task, each);
        complain("");
        draw();
        app.refresh();
      };
      const mark = drafts.has(`${task}/${each}`) && " (editing)";
      return h("button", { "aria-pressed": each === name, "data-key": each, click }, each, mark);
    };
    const edit = () => {
      if (file) drafts.set(key, { ...file, owner });
      shown.set(task, name);
      draw();
      box.focus();
    };
    const save = (/** @type {string} */ revision) => async () => {
      if (!draft || !document) return;
      const { text } = draft;
      read = await ask("task.edit", { task, document, text, revision });
      Object.assign(draft, { revision: read.revision, warned: undefined });
      if (draft.text === text) drafts.delete(key);
      draw();
    };
    // The click that brings the window forward also refreshes it, so the text on show may be one
    // that nobody has read. Only the revision of the warning is replaced.
    const replace = async () => {
      if (!draft?.warned) return;
      try {
        await save(draft.warned)();
      } catch (error) {
        read = await ask("task.read", { task, document: name }, signal);
        draft.warned = read.revision;
        draw();
        throw error;
      }
    };
    const discard = async () => {
      const effects = [losing(name)];
      if (draft?.text === file?.text || (await agree("Discard?", "Yes, discard", effects)))
        drafts.delete(key);
    };
    const crossed = draft && file && file.revision !== draft.revision;
    if (crossed) draft.warned ??= file.revision;
    if (crossed && (conflict.old !== file.text || conflict.new !== draft.text)) compare();
    box.hidden = !draft;
    box.ariaLabel = `${name}.md`;
    box.oninput = () => {
      if (draft) draft.text = box.value;
      if (crossed) compare();
    };
    if (draft && box.value !== draft.text) box.value = draft.text;
    const match = name === place?.document ? place.text : undefined;
    patch(tabs, names.map(tab));
    patch(
      tools,
      draft && action("Save", save(draft.revision), complain),
      draft && action("Discard", discard, complain),
      crossed && action("Replace it with mine", replace, complain),
      !draft && document && file && h("button", { click: edit }, "Edit"),
    );
    patch(
      body,
      crossed && h("p.problem", null, "The file changed while you edited. It now reads:"),
      file && (crossed || !draft) && h("pre.block", null, marked(file.text, match)),
      crossed && [
        h(
          "p.faint",
          null,
          "Replacing it with yours removes the lines marked -, and adds those marked +:",
        ),
        h("pre.block.diff", null, diffLines(conflict.diff || "No line differs.")),
      ],
      typeof read === "string" && h("p.faint", null, read),
    );
  };

  const isOurs = (/** @type {string} */ key) => key.startsWith(`${task}/`);
  /** @param {string[]} present @param {Owner} now */
  const refresh = async (present, now) => {
    [names, owner] = [present, now];
    orphan((earlier, key) => isOurs(key) && earlier.created_at !== now.created_at);
    for (const key of orphans.keys()) if (isOurs(key)) orphans.delete(key);
    read = await ask("task.read", { task, document: chosen }, signal).catch(messageOf);
    draw();
  };
  const element = section(
    "Documents",
    submits("div.fields", "Save", tabs, box, body, problem, tools),
  );
  const editing = () => EDITABLE.some((name) => drafts.has(`${task}/${name}`));
  /** For a task that is gone: what had been typed, for the person to copy. */
  const remains = () => {
    orphan((_, key) => isOurs(key));
    return EDITABLE.map((name) => {
      const text = orphans.get(`${task}/${name}`);
      return text !== undefined && section(`What you had typed in ${name}.md`, block(text));
    });
  };
  return { element, refresh, draw, editing, remains };
}

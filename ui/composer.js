// The box in which a person writes to an agent, or to one of its subagents.

import { app } from "./app.js";
import { h, patch } from "./dom.js";
import { ask } from "./feed.js";
import { handOff, turnsOfCommand } from "./handoff.js";
import { action } from "./parts.js";

/** What was typed outlasts its tab. */
const drafts = /** @type {Map<string, { to: string, text: string }>} */ (new Map());

/** Adds to what is typed to an agent, and shows it unsent. @param {string} to @param {string} text */
export function propose(to, text) {
  const draft = drafts.get(to) ?? { to, text: "" };
  if (!draft.text.includes(text)) draft.text = `${draft.text}\n${text}`.trimStart();
  drafts.set(to, Object.assign(draft, { to }));
  app.open(`agent:${to}`);
  app.refresh();
}

/** @param {string} session @param {(message: string) => void} complain */
export function composer(session, complain) {
  const draft = drafts.get(session) ?? { to: session, text: "" };
  drafts.set(session, draft);
  /** With it, sending again after a dropped connection or a double click delivers once. */
  let key = crypto.randomUUID();

  const send = (/** @type {"queue" | "steer"} */ lane) => async () => {
    const { to, text } = draft;
    if (!text.trim()) return box.focus();
    const clear = () => {
      if (draft.text === text) draft.text = box.value = "";
    };
    const turns = turnsOfCommand(text);
    if (turns !== undefined) return handOff(to, turns, clear);
    await ask("mail.send", { to, text, lane, key });
    clear();
  };
  const queue = action("Queue", send("queue"), complain);
  const steer = action("Steer", send("steer"), complain);
  queue.title = "Delivered when the agent is free (Enter)";
  steer.title = "Delivered at the agent's next step (Ctrl+Enter)";
  const keydown = (/** @type {KeyboardEvent} */ event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    (event.ctrlKey || event.metaKey ? steer : queue).click();
  };
  const input = () => {
    [draft.text, key] = [box.value, crypto.randomUUID()];
  };
  const box = /** @type {HTMLTextAreaElement} */ (h("textarea", { rows: 2, keydown, input }));
  box.value = draft.text;
  const note = h("p.faint");

  const writeTo = (/** @type {string} */ name) => {
    draft.to = name;
    label();
    box.focus();
    app.refresh();
  };
  const label = () => {
    box.placeholder = box.ariaLabel = `Message ${draft.to}`;
  };
  label();

  /** @param {Feed.Reach[]} reaches */
  const draw = (reaches) => {
    if (box.value !== draft.text) [box.value, key] = [draft.text, crypto.randomUUID()];
    label();
    const reach = reaches.find((each) => each.session === draft.to);
    for (const control of [box, queue, steer])
      control.toggleAttribute("disabled", Boolean(reach?.closed));
    const back = h("button.text", { click: () => writeTo(session) }, `Write to ${session} instead`);
    patch(
      note,
      draft.to !== session && [`To ${draft.to}. `, back, " "],
      reach?.closed
        ? "This one-shot subagent has ended, and takes no more messages."
        : reach?.listening === false && "A message waits until this agent is next run.",
    );
  };
  const element = h("div.composer", null, box, h("div.send", null, note, steer, queue));
  return { element, draw, writeTo };
}

import { app, messageOf } from "../app.js";
import { agree, doAsAgreed } from "../asking.js";
import { h, patch } from "../dom.js";
import { ask, Refusal } from "../feed.js";
import { submits } from "../forms.js";
import { say, withdrawRefusals } from "../outcome.js";
import {
  action,
  ago,
  complaints,
  facts,
  heading,
  link,
  linked,
  moment,
  section,
  status,
} from "../parts.js";
import { documents } from "./task-documents.js";
import { field, progress, prompter, remove, STATES } from "./task-parts.js";
import { versions } from "./task-versions.js";

const SHAPES = { todo: "ahead", doing: "busy", blocked: "unknown", closed: "good" };

/** `port`, or some text in one of its documents as `port/notes.md/lexer`. @param {string} address */
function parse(address) {
  const [, task = address, document, text] = /^([^/]+)\/([a-z]+)\.md\/(.+)$/s.exec(address) ?? [];
  return { task, place: document ? { document, text } : null };
}

/** @type {import("./index.js").View["mount"]} */
export function mount(root, address, signal) {
  const { task, place } = parse(address);
  const [top, body, sources, lost] = [h("div"), h("div"), h("div"), h("div")];
  const { problem: refused, complain: refuse } = complaints();
  const { problem, complain } = complaints();
  const [papers, history] = [documents(task, place, signal), versions(task, signal)];
  const request = () => `Advance the task "${task}" with task_advance.`;
  const agent = prompter("Advance", "task_advance", request, complain);
  const path = field("Full path of a file or folder", "input", task);
  const add = action(
    "Add",
    async () => {
      await ask("task.reference", { task, paths: [path.value] });
      path.value = "";
    },
    refuse,
  );
  const references = section("References", [
    sources,
    submits("div.line-up", "Add", path, add),
    refused,
  ]);
  const parts = [top, problem, agent.element, body, papers.element, references, history.element];
  /** What was typed stays within reach, though the task is damaged or the runtime is away. */
  const showDraftAlone = () => {
    for (const part of parts) part.hidden = part !== papers.element || !papers.editing();
    if (papers.editing()) papers.draw();
  };
  showDraftAlone();
  root.append(lost, ...parts);

  const change = async (/** @type {{ target: { value: any } }} */ { target }) => {
    complain(await ask("task.steer", { task, status: target.value }).then(() => "", messageOf));
    app.refresh();
  };
  const unlocking = async () => {
    const { hold } = (await ask("task.get", { task })).task;
    if (!hold) throw new Refusal("stale", "No session holds the task any more.");
    const effect = `Take the task from ${hold.session}, which has held it since ${moment(hold.since)}`;
    const seen = { task, holder: hold.session, since: hold.since };
    return { effects: [effect], act: () => ask("task.break_lock", seen) };
  };
  const unlock = async () =>
    (await doAsAgreed("Break the lock?", "Yes, break it", unlocking)) && say("Broke the lock.");
  const unfreeze = (/** @type {string} */ words) => async () =>
    (await agree("Unfreeze this?", "Yes, unfreeze", [words])) &&
    ask("task.unfreeze", { task, words });

  const copyAgain = (/** @type {string} */ source) => async () => {
    await ask("task.reference", { task, paths: [source] });
    say(`Refreshed ${source}.`);
  };

  /** @type {Feed.Hold | null} */
  let held = null;
  let isArriving = true;
  const draw = async () => {
    const view = await ask("task.get", { task }, signal);
    const { name, slug, hold, last_session: last, ...info } = view.task;
    // A part of a name finds a task too, and a deleted one's address must not lead to another.
    if (![slug, name].some((each) => each.toLowerCase() === task.toLowerCase()))
      throw new Refusal("not_found", `There is no task “${task}”.`);
    if (held && held.since !== hold?.since) withdrawRefusals("is held by");
    held = hold;
    const [known, listed] = await Promise.all([
      agent.draw(slug, hold?.session, last),
      ask("task.references", { task }, signal),
    ]);
    const session = (/** @type {string} */ each) =>
      link(known.get(each) ?? `session:${each}`, each);
    const options = STATES.map((each) => h("option", { selected: each === info.status }, each));
    const detail = `version ${info.version}`;
    patch(
      top,
      heading({ id: task, label: name, status: info.status, detail, at: null, elapsed_s: null }, [
        h("select", { "aria-label": "State", change }, options),
        action("Delete", async () => (await remove(slug)) && app.open("tasks"), complain),
      ]),
    );
    const here = !app.tick.store || hold?.store === app.tick.store;
    const holder = hold && [
      here ? session(hold.session) : `${hold.session} of ${hold.store || "another program"}`,
      ` since ${moment(hold.since)} `,
      action("Break lock", unlock, complain),
    ];
    const items = view.items.map((item) => [
      status(item.status, true, SHAPES[item.status]),
      h("span.id", null, item.id !== null && `#${item.id}`),
      words(item.text),
    ]);
    const milestones = view.milestones.map((each) => [
      words(each.name),
      each.blocked > 0 && h("span.faint", null, `${each.blocked} blocked`),
      progress(each.closed, each.total),
    ]);
    const frozen = view.facts.map((fact) => [
      words(fact.text),
      h("span.faint", null, fact.section),
      action("Unfreeze", unfreeze(fact.text), complain),
    ]);
    patch(
      body,
      facts([
        ["Held by", holder],
        ["Last session", last && session(last)],
        ["Saved", ago(info.saved_at)],
        ["Workspace", info.workspace],
        ["Documents in", info.folder],
      ]),
      info.next && section("Next step", h("p.block", null, linked(info.next))),
      rows(
        "Self-check",
        view.problems.map((each) => [status("warning", true, "unknown"), words(each)]),
      ),
      rows("Checklist", items, progress(info.closed, info.total)),
      rows("Milestones", milestones),
      rows("Frozen", frozen),
    );
    const copies = listed.map(({ source, path }) => [
      words(source),
      h("span.faint", null, path ? "copied" : "too large to copy"),
      action("Refresh", copyAgain(source), refuse),
    ]);
    patch(sources, copies.map(line));
    for (const part of parts) if (part !== agent.element) part.hidden = false;
    await papers.refresh(Object.keys(view.sizes), view.task);
    await history.refresh();
    if (isArriving) papers.element.querySelector("mark")?.scrollIntoView({ block: "center" });
    isArriving = false;
  };

  return async () => {
    try {
      await draw();
      patch(lost);
    } catch (error) {
      if (error instanceof Refusal && error.code === "dropped") throw error;
      const isGone = error instanceof Refusal && error.code === "not_found";
      if (isGone) path.value = "";
      patch(lost, h("p.problem", null, messageOf(error)), isGone && papers.remains());
      showDraftAlone();
    }
  };
}

/** @typedef {import("../dom.js").Part[]} Cells */
const words = (/** @type {string} */ text) => h("span.words", null, linked(text));

/** Its words are its key, so that its button never comes to stand for another line. @param {Cells} cells */
function line(cells) {
  const element = h("div.line-up", null, cells);
  if (element.querySelector("button")) element.dataset.key = element.textContent ?? "";
  return element;
}

/** @param {string} title @param {Cells[]} lines @param {Cells[0]} [tools] */
function rows(title, lines, tools) {
  return lines.length > 0 && section(title, lines.map(line), tools);
}

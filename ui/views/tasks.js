import { app } from "../app.js";
import { h, patch } from "../dom.js";
import { ask } from "../feed.js";
import { submits } from "../forms.js";
import { action, complaints, icon, row, status } from "../parts.js";
import { orphan } from "./task-documents.js";
import { field, progress, prompter, remove, STATES } from "./task-parts.js";

const folded = new Set(["completed"]);

/** @type {import("./index.js").View["mount"]} */
export function mount(root, _, signal) {
  const list = h("div");
  const { problem, complain } = complaints();
  const [find, name, goal] = [field("Search tasks"), field("Name"), field("Goal", "textarea")];
  const folder = field("Workspace: a full path, or empty for a new folder");
  const create = async () => {
    const workspace = folder.value.trim() || null;
    const { slug } = await ask("task.create", { task: name.value, goal: goal.value, workspace });
    name.value = goal.value = folder.value = "";
    app.open(`task:${slug}`);
  };
  const request = () => {
    const where = folder.value && `Workspace: ${folder.value}\n`;
    return `Create a task with task_create.\nName: ${name.value}\n${where}Goal: ${goal.value}`;
  };
  const agent = prompter("Ask an agent", "task_create", request, complain);
  const tools = h("div.chips", null, action("Create", create, complain), agent.element);
  const form = submits("div.fields", "Create", name, goal, folder, tools);
  form.hidden = !name.value && !goal.value;
  const click = () => form.toggleAttribute("hidden") || name.focus();
  const top = h("div.line-up", null, find, h("button", { click }, "New task"));
  root.append(h("header.title", null, h("h1", null, "Tasks"), top), problem, form, list);
  /** @type {Feed.TaskInfo[]} */
  let tasks = [];

  const line = (/** @type {Feed.TaskInfo} */ task) => {
    const { slug, name: label, status: state, hold, problem: why } = task;
    const detail = `${hold ? `held by ${hold.session} · ` : ""}${task.next}`;
    const node = { id: `task:${slug}`, label, status: state, detail, at: null, elapsed_s: null };
    if (!why) return row(node, { end: progress(task.closed, task.total) });
    const words = h("span.words", null, h("b", null, label), " ", why);
    const button = action("Delete", () => remove(slug), complain);
    return h("div.line-up", { "data-key": slug }, words, button);
  };
  const draw = () => {
    const text = find.value.trim().toLowerCase();
    const found = tasks.filter((each) =>
      [each.name, each.slug, each.next].join("\n").toLowerCase().includes(text),
    );
    const groups = ["damaged", ...STATES].map((state) => {
      const own = found.filter((each) => each.status === state);
      const open = Boolean(text) || !folded.has(state);
      const click = () => {
        if (!folded.delete(state)) folded.add(state);
        draw();
      };
      const props = { "aria-expanded": open, click };
      const head = h("button.fold", props, icon("twisty"), status(state), ` ${own.length}`);
      const where = { "data-key": state, "aria-label": state };
      return own.length > 0 && h("section.tasks", where, head, open && own.map(line));
    });
    const none = tasks.length ? "No task matches." : "No tasks yet.";
    patch(list, groups, !found.length && h("p.empty", null, none));
  };
  find.oninput = draw;
  return async () => {
    [tasks] = await Promise.all([ask("task.list", {}, signal), agent.draw("tasks")]);
    orphan((owner) => !tasks.some((each) => each.slug === owner.slug));
    draw();
  };
}

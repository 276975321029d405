// A chain's settings. Each control is built once, so that a redraw never takes what is being typed.

import { app, messageOf } from "../app.js";
import { h, patch } from "../dom.js";
import { ask } from "../feed.js";
import { guarded } from "../guard.js";
import { showRefusal } from "../outcome.js";
import { section } from "../parts.js";

/** @param {string} session @param {AbortSignal} signal */
export function settingsForm(session, signal) {
  const list = h("div.form");
  /** @type {Map<string, ReturnType<typeof add>>} */
  const fields = new Map();
  /** The controls that show something other than what the store has. */
  const [typing, unsaved] = [new Set(), new Set()];
  let revision = 0;
  let saving = Promise.resolve();

  /** @param {Feed.ChainView} view */
  const show = (view) => {
    if (view.revision < revision) return;
    revision = view.revision;
    for (const control of view.controls) {
      const { input, note, reset } = fields.get(control.name) ?? add(control);
      fields.set(control.name, { input, note, reset });
      patch(note, control.note);
      note.hidden = !control.note;
      reset.hidden = !control.resettable;
      if (typing.has(input) || unsaved.has(input)) continue;
      if (typeof control.value === "boolean") input.checked = control.value;
      else if (input.value !== control.value) input.value = control.value;
    }
  };

  /** @param {Feed.Control} control */
  const add = ({ name, label, hint, value, choices }) => {
    const problem = h("p.problem", { role: "alert" });
    // One at a time, so that each of our saves has the revision that the last one made.
    const save = (/** @type {string | boolean} */ value) => {
      typing.delete(input);
      unsaved.add(input);
      saving = saving.then(async () => {
        const saved = ask("page.chain_setting", { session, name, value, revision });
        showRefusal(problem, await saved.then(() => "", messageOf));
        const view = await ask("page.chain", { session }, signal).catch(messageOf);
        unsaved.delete(input);
        if (typeof view !== "string") show(view);
        app.refresh();
      });
    };
    const change = () => save(input.type === "checkbox" ? input.checked : input.value);
    const props = { change, input: () => typing.add(input), blur: () => typing.delete(input) };
    const type = typeof value === "boolean" ? "checkbox" : "text";
    const options = choices.map((each) => h("option", null, each));
    const input = /** @type {HTMLInputElement} */ (
      options.length ? h("select", props, options) : h("input", { type, ...props })
    );
    const field = h("label", null, h("span", null, label), input);
    const click = () => {
      input.focus();
      save("");
    };
    const [note, reset] = [h("span.badge"), guarded(h("button.text", { click }, "Reset"))];
    list.append(
      h("div", { "data-key": name }, field, h("span.faint", null, hint), note, reset, problem),
    );
    input.ariaLabel = label;
    return { input, note, reset };
  };

  const about = h(
    "p.faint",
    null,
    "A change applies here and to the sessions below. Empty a field to inherit it again, or to lift its override.",
  );
  return {
    element: section("Settings", [about, list]),
    /** An edit is saved against the revision that it began at. @param {Feed.ChainView} view */
    draw: (view) => typing.size || unsaved.size || show(view),
  };
}

import { app, messageOf, preferences } from "../app.js";
import { h, patch } from "../dom.js";
import { ask } from "../feed.js";
import { complaints, section } from "../parts.js";

/** @type {[Required<Feed.Preferences>["hidden"][number], string][]} */
const SECTIONS = [
  ["attention", "Needs attention"],
  ["since", "Since your last visit"],
  ["graph", "Graph"],
  ["activity", "Recent activity"],
  ["jobs", "Jobs in the explorer"],
  ["groups", "Groups in the explorer"],
  ["waits", "Waits in the explorer"],
  ["runs", "Runs in the explorer"],
  ["subagents", "Subagents"],
  ["tickets", "A team's tickets"],
  ["mail", "A team's mail"],
];
/** @type {["finished_rows" | "restore_layout" | "follow_output", string][]} */
const SWITCHES = [
  ["finished_rows", "Show finished rows in the explorer"],
  ["restore_layout", "Restore tabs and panes on reload"],
  ["follow_output", "Follow output"],
];
const KEYS = {
  "/": "Search",
  o: "Overview",
  e: "Show or hide the explorer",
  "[ ]": "Previous or next tab",
  x: "Close the tab",
  u: "Reopen a closed tab",
  "s d": "Split right or down",
  m: "Move the tab to the next pane",
  p: "Go to the next pane",
  Shift: "With a click, or Enter, on a link: open to the side",
};

export const title = () => "Settings";

/** @type {import("./index.js").View["mount"]} */
export function mount(root) {
  const { problem, complain } = complaints();
  const body = h("div");
  root.append(problem, body);
  // One at a time, so that each of our saves has the revision that the last one made.
  let saving = Promise.resolve();
  let unsaved = 0;
  /** @param {() => Feed.Preferences} change */
  const save = (change) => {
    unsaved += 1;
    saving = saving.then(async () => {
      try {
        const changed = { ...preferences(), ...change() };
        app.tick.settings = await ask("page.save_settings", {
          revision: app.tick.settings.revision,
          preferences: changed,
        });
        complain("");
      } catch (error) {
        complain(messageOf(error));
      }
      unsaved -= 1;
      app.refresh();
    });
  };
  /** @param {string} label @param {boolean} checked @param {(on: boolean) => Feed.Preferences} change */
  const choice = (label, checked, change, type = "checkbox") => {
    const toggle = (/** @type {{ target: HTMLInputElement }} */ { target: { checked: on } }) =>
      save(() => change(on));
    return h(
      "label.choice",
      null,
      h("input", { type, name: type === "radio" && "theme", checked, change: toggle }),
      label,
    );
  };
  return async () => {
    if (unsaved) return;
    const now = preferences();
    const others = (/** @type {string} */ name) =>
      preferences().hidden.filter((each) => each !== name);
    patch(
      body,
      h(
        "header.title",
        null,
        h("h1", null, "Settings"),
        h("p.summary", null, "These are saved in the store, for everyone who opens this page."),
      ),
      section(
        "Sections",
        SECTIONS.map(([name, label]) =>
          choice(label, !now.hidden.includes(name), (on) => ({
            hidden: on ? others(name) : [...others(name), name],
          })),
        ),
      ),
      section(
        "Behaviour",
        SWITCHES.map(([name, label]) => choice(label, now[name], (on) => ({ [name]: on }))),
      ),
      section(
        "Theme",
        /** @type {const} */ (["system", "light", "dark"]).map((theme) =>
          choice(
            theme[0].toUpperCase() + theme.slice(1),
            now.theme === theme,
            () => ({ theme }),
            "radio",
          ),
        ),
      ),
      section(
        "Keys",
        h(
          "dl.keys",
          null,
          Object.entries(KEYS).map(([keys, does]) => [
            h(
              "dt",
              null,
              keys.split(" ").map((key) => h("kbd", null, key)),
            ),
            h("dd", null, does),
          ]),
        ),
      ),
    );
  };
}

import { app } from "../app.js";
import { doAsAgreed } from "../asking.js";
import { h, patch } from "../dom.js";
import { ask } from "../feed.js";
import { action, ago, complaints, counted, diffLines, section } from "../parts.js";

const UNDOING = { added: "Remove", changed: "Overwrite", removed: "Bring back" };

/** @param {string} task @param {AbortSignal} signal */
export function versions(task, signal) {
  const [list, result] = [h("div"), h("div")];
  const { problem, complain } = complaints();
  let last = 10;
  /** @param {string} title @param {import("../dom.js").Content} content */
  const show = (title, content) => {
    patch(result, section(title, h("pre.block.log", null, content)));
    result.scrollIntoView({ block: "nearest" });
  };
  /** @param {number} old @param {number | null} to */
  const diff = (old, to) => async () => {
    const found = await ask("task.diff", { task, old, new: to });
    const coloured = diffLines(found.patch || "No file differs.");
    show(`From v${old} to ${to ? `v${to}` : "now"}`, coloured);
  };
  const restore = (/** @type {number} */ version) => async () => {
    const plan = async () => {
      const { changes, changed } = await ask("task.diff", { task, old: version });
      const inside = changes.filter((each) => each.path[0] !== "/");
      const rest = changed - changes.length;
      const effects = [
        "Save the workspace as it is now, as a new version",
        ...inside.map(({ how, path }) => `${UNDOING[how]} ${path}`),
        ...(rest > 0 ? [`Undo up to ${counted(rest, "more change")}`] : []),
      ];
      const listed = Object.fromEntries(changes.map(({ path, how }) => [path, how]));
      const agreed = { changes: listed, unlisted: rest };
      return { effects, act: () => ask("task.restore", { task, version, agreed }) };
    };
    const restored = await doAsAgreed(`Restore v${version}?`, "Yes, restore", plan);
    if (!restored) return;
    const { changes, left } = restored;
    const said = changes.map((each) => `${each.how} ${each.path}`).concat(left.map(skipped));
    show(`Restored v${version}`, said.join("\n") || "No file differs.");
  };
  const line = (/** @type {Feed.Version} */ { number, ...version }) =>
    h(
      "div.line-up",
      { "data-key": number, role: "group", "aria-label": `v${number}` },
      h("b", null, `v${number}`),
      h(
        "span.words",
        null,
        version.summary,
        h("p.faint", null, ago(version.at), ` · ${version.by} · ${version.changed} changed`),
        h("p.faint", null, version.skipped.map(skipped).join("\n")),
        h("p.faint", null, ignored(version.ignored ?? [])),
      ),
      number > 1 && action("Diff", diff(number - 1, number), complain),
      action("Since", diff(number, null), complain),
      action("Restore", restore(number), complain),
    );
  const click = () => {
    last *= 10;
    app.refresh();
  };
  const refresh = async () => {
    const found = await ask("task.versions", { task, last }, signal);
    const more = found.length === last && last < 1000;
    patch(list, found.map(line), more && h("button.text", { click }, "Show older"));
  };
  return { element: section("Versions", [list, problem, result]), refresh };
}

/** @param {string[]} paths */
function ignored(paths) {
  const names = paths.slice(0, 10).join(", ") + (paths.length > 10 ? ", and more" : "");
  return names && `not saved, because Git ignores them: ${names}`;
}

const skipped = (/** @type {Feed.Skipped} */ { path, why }) => `skipped ${path}: ${why}`;

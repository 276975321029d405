// Sessions as a tree, with a few of the things that each owns.

import { app } from "./app.js";
import { h, patch } from "./dom.js";
import { ask } from "./feed.js";
import { icon, iconButton, link, number, status } from "./parts.js";

/** @type {Record<string, boolean>} */
const toggled = Object.create(null);

/** @param {HTMLElement} root */
export async function drawExplorer(root) {
  const view = await ask("page.explorer", { toggled });
  const { branches, more_sessions, runs, teams, headings } = view;
  patch(
    root,
    headings.map(({ title, address, rows }) => headed(title, rows, address)),
    teams.length > 0 && headed("Teams", teams),
    h("h2", null, "Sessions"),
    branches.length
      ? h("ul", { "data-key": "sessions" }, branches.map(branch))
      : h("p.faint", null, "None yet."),
    more_sessions > 0 && h("p.faint", null, `${number(more_sessions)} older ones are not shown.`),
    runs.length > 0 && headed("Runs", runs),
  );
}

/** @param {string} title @param {Feed.Node[]} rows @param {string | null} [address] */
function headed(title, rows, address) {
  const items = rows.map((row) => h("li", { "data-key": row.id }, line(row, 0)));
  return [
    h("h2", null, address ? link(address, title) : title),
    items.length > 0 && h("ul", { "data-key": `heading:${title}` }, items),
  ];
}

/** @param {Feed.Branch} branch */
function branch({ session, name, depth, open, children }) {
  const toggle = () => {
    toggled[name] = !open;
    app.refresh();
  };
  const twisty = h(
    "button.quiet.twisty",
    { "aria-expanded": open, "aria-label": `Session ${name}`, click: toggle },
    icon("twisty"),
  );
  return h(
    "li",
    { "data-key": name },
    line({ ...session, label: name.split("/").at(-1) ?? name }, depth, twisty),
    children.length > 0 &&
      h(
        "ul",
        null,
        children.map((child) => h("li", { "data-key": child.id }, line(child, depth + 2))),
      ),
  );
}

/** @param {Feed.Node} node @param {number} depth @param {HTMLElement} [twisty] */
function line(node, depth, twisty) {
  const content = [
    status(node.status, true),
    h("span.label", null, node.label),
    !twisty && h("span.id", null, node.id),
  ];
  return h(
    "div.line",
    { style: `--depth:${Math.min(depth, 8)}` },
    twisty,
    link(node.id, content, { title: [node.label, node.detail].filter(Boolean).join("\n") }),
    iconButton("right", `Open ${twisty ? node.label : node.id} to the side`, () =>
      app.open(node.id, true),
    ),
  );
}

import { agree } from "../asking.js";
import { h, patch } from "../dom.js";
import { ask } from "../feed.js";
import {
  action,
  andMore,
  coming,
  complaints,
  facts,
  heading,
  left,
  link,
  linked,
  moment,
  section,
  sessionLink,
  status,
  words,
} from "../parts.js";

/** @type {import("./index.js").View["mount"]} */
export function mount(root, id, signal) {
  const body = h("div");
  const { problem, complain } = complaints();
  root.append(problem, body);
  const effects = ["End the wait for good, and tell whoever waits on it. Its jobs go on"];
  const end = async () =>
    (await agree(`Cancel ${id}?`, "Yes, cancel", effects)) && ask("wait.cancel", { wait: id });
  return async () => {
    const { root: tree, session, stages, ok, deadline } = await ask("page.wait", { id }, signal);
    const reached = stages.indexOf(tree.node.status);
    const failed = ok === false && stages.includes("resumed");
    const cancel = action("Cancel wait", end, complain);
    const steps = stages.map((stage, place) =>
      h(
        "li",
        { "aria-current": place === reached && "step", class: place > reached && "faint" },
        words(stage),
      ),
    );
    patch(
      body,
      heading(failed ? { ...tree.node, status: "failed" } : tree.node, ok == null && cancel),
      h("ol.stages", { "aria-label": "Stages" }, steps),
      facts([
        ["Session", sessionLink(session)],
        ["Outcome", ok != null && (ok ? "succeeded" : "did not succeed")],
        ["Deadline", deadline && (ok == null ? coming(deadline) : moment(deadline))],
      ]),
      section("Leaves", leaves(tree)),
    );
  };
}

/** @param {Feed.Leaf} parent @returns {HTMLElement} */
function leaves(parent) {
  const items = parent.leaves.map((leaf) => {
    const { id, label, detail, status: name } = leaf.node;
    const line = h(
      "div.leaf",
      null,
      status(name),
      leaf.linked ? link(id) : h("code", null, id),
      leaf.winner && h("strong.badge", null, "winner"),
      h(
        "span.what",
        null,
        h("span.label", null, linked(label)),
        h("span.detail", null, linked(detail)),
        left(leaf.node.due),
      ),
    );
    return h(
      "li",
      { "data-key": id },
      line,
      (leaf.leaves.length > 0 || leaf.more > 0) && leaves(leaf),
    );
  });
  return h("ul.tree", null, items, andMore("li", parent.more));
}

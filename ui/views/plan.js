import { approvalCards } from "../approval.js";
import { h, patch } from "../dom.js";
import { ask } from "../feed.js";
import {
  action,
  complaints,
  diffLines,
  facts,
  heading,
  number,
  section,
  sessionLink,
} from "../parts.js";

/** @type {import("./index.js").View["mount"]} */
export function mount(root, id, signal) {
  const { problem, complain } = complaints();
  const [body, card] = [h("div"), approvalCards(complain)];
  /** @type {number | null} */
  let whole = null;
  const code = (/** @type {string} */ text) => h("code", null, text);
  /** @param {Feed.ProposedFile} file @param {number} place */
  const proposed = ({ path, action: verb, text, is_diff, more_chars }, place) => {
    const show = async () => {
      whole = place;
    };
    return [
      h("p.chips", null, verb, code(path)),
      h("pre.block.diff", null, is_diff ? diffLines(text) : text),
      more_chars > 0 && action(`Show ${number(more_chars)} more characters`, show, complain),
    ];
  };
  root.append(problem, body);
  return async () => {
    const view = await ask("page.plan", { id, whole }, signal);
    const { session, question, receipt, files } = view;
    const changed = receipt?.changed.map((path) => h("li", null, code(path))) ?? [];
    patch(
      body,
      heading({ ...view.node, detail: receipt?.reason ?? "" }),
      facts([
        ["Session", sessionLink(session)],
        ["Repository", view.root],
        ["Mode", receipt?.mode],
        ["Base", code(view.base.slice(0, 12))],
        ["Commit", receipt?.commit && code(receipt.commit)],
      ]),
      question && section("Approval", card(question)),
      changed.length > 0 && section("Changed files", h("ul", null, changed)),
      receipt?.undo && section("To undo it", h("pre.block", null, receipt.undo)),
      files.length > 0 &&
        section(
          "Proposal",
          files.map((file, place) => h("div", null, proposed(file, place))),
        ),
    );
  };
}

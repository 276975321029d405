import { approvalCards } from "../approval.js";
import { h, patch } from "../dom.js";
import { ask } from "../feed.js";
import { ago, block, complaints, facts, heading, link, section } from "../parts.js";

/** @type {import("./index.js").View["mount"]} */
export function mount(root, id, signal) {
  const { problem, complain } = complaints();
  const [body, card] = [h("div"), approvalCards(complain)];
  root.append(problem, body);
  return async () => {
    const { node, question, asker } = await ask("page.question", { id }, signal);
    const request =
      node.status === "pending"
        ? card(question)
        : block(await ask("page.approval", { id }, signal));
    patch(
      body,
      heading(node),
      facts([
        ["Asked by", link(asker, question.session)],
        ["Asked", ago(node.at)],
        ["Plan", question.plan],
      ]),
      section("Request", request),
    );
  };
}

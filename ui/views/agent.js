import { approvalCards } from "../approval.js";
import { composer } from "../composer.js";
import { h, patch } from "../dom.js";
import { ask } from "../feed.js";
import { action, heading, link, number, section } from "../parts.js";
import { transcript } from "../transcript.js";
import { pins, subagents, todos, usage } from "./agent-panels.js";

/** `NAME`, or `NAME//POSITION` to open at one message. No name has two slashes together.
 * @param {string} argument */
function parse(argument) {
  const [, session = argument, position] = /^(.*)\/\/(\d{1,15})$/s.exec(argument) ?? [];
  return { session, position: position ? Number(position) : null };
}

export function title(/** @type {string} */ argument) {
  const { session, position } = parse(argument);
  return position === null ? `Agent ${session}` : `Agent ${session}, message ${position + 1}`;
}

/** @type {import("./index.js").View["mount"]} */
export function mount(root, argument, signal) {
  const { session, position } = parse(argument);
  const problem = h("p.problem", { role: "alert" });
  const complain = (/** @type {string} */ message) => patch(problem, message);
  const [top, unread, side] = [h("div"), h("ul.unread", { "aria-label": "Unread" }), h("aside")];
  /** One line above the transcript, for the context window. It takes no room while empty. */
  const context = h("p.summary.context");
  const [talk, box] = [
    transcript(session, position, signal, complain),
    composer(session, complain),
  ];
  const card = approvalCards(complain);
  const main = h("div.conversation", null, context, talk.element, unread, box.element);
  root.append(problem, top, h("div.agent", null, main, side));

  return async () => {
    const view = await ask("page.agent", { session }, signal);
    const interrupt = () => ask("conversation.interrupt", { session });
    patch(
      top,
      heading(view.node, [
        view.parent && link(`agent:${view.parent}`, "Parent", { title: view.parent }),
        link(`session:${session}`, "Jobs"),
        view.reach.busy && action("Interrupt", interrupt, complain),
      ]),
      view.approvals.length > 0 &&
        section("Approvals", [
          view.approvals.map(card),
          view.more_approvals > 0 &&
            h("p.faint", null, `${number(view.more_approvals)} more wait.`),
        ]),
    );
    const more = view.info.unread - view.unread.length;
    patch(
      unread,
      view.unread.map(waiting),
      more > 0 && h("li.faint", null, `and ${number(more)} more`),
    );
    box.draw([view.reach, ...view.subagents.map((each) => each.reach)]);
    patch(
      side,
      todos(view.board),
      pins(view.board, session, complain),
      subagents(view, box.writeTo, complain),
      usage(view),
    );
    talk.refresh();
  };
}

/** @param {Feed.Unread} mail */
function waiting({ id, sender, lane, text }) {
  const state = lane === "steer" ? "For its next step" : "Queued";
  return h(
    "li",
    { "data-key": id },
    h("span.faint", null, sender ? `${state}, from ${sender}` : state),
    h("span.label", null, text),
  );
}

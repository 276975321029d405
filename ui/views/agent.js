import { preferences } from "../app.js";
import { approvalCards } from "../approval.js";
import { composer } from "../composer.js";
import { h, patch } from "../dom.js";
import { ask } from "../feed.js";
import { askToHandOff, healthRow, question } from "../handoff.js";
import { action, andMore, complaints, heading, link, number, section } from "../parts.js";
import { transcript } from "../transcript.js";
import { pins, plan, subagents, todos, usage } from "./agent-panels.js";
import { aheadSections } from "./ahead.js";

/** `NAME`, or after two slashes `ID`, `POSITION` or `ID/POSITION`. No name has two slashes together.
 * @param {string} argument */
function parse(argument) {
  const [, session = argument, id = null, position] =
    /^(.*)\/\/(?:(session-\d+)(?:\/|$))?(\d{1,15})?$/s.exec(argument) ?? [];
  return { session, id, position: position ? Number(position) : null };
}

export function title(/** @type {string} */ argument) {
  const { session, id, position } = parse(argument);
  return [`Agent ${session}`, position === null ? id : `message ${position + 1}`]
    .filter(Boolean)
    .join(", ");
}

export const isQuery = (/** @type {string} */ argument) => parse(argument).position !== null;

/** @type {import("./index.js").View["mount"]} */
export function mount(root, argument, signal) {
  const { session, id, position } = parse(argument);
  const { problem, complain } = complaints();
  const [top, unread, side] = [h("div"), h("ul.unread", { "aria-label": "Unread" }), h("aside")];
  const context = h("p.summary.context", { role: "group", "aria-label": "Context" });
  const [talk, box] = [
    transcript(session, id, position, signal, complain),
    composer(session, complain),
  ];
  const card = approvalCards(complain);
  const start = h("p.faint.note");
  const main = h("div.conversation", null, context, talk.element, unread, box.element, start);
  const body = h("div.agent", null, main, side);
  root.append(problem, top, body);

  return async () => {
    const view = await ask("page.agent", { session, id }, signal);
    const { predecessor, successor } = view.place;
    const chain = `chain:${session}`;
    const neighbours = [
      predecessor && h("span", null, "continues ", link(predecessor.id, predecessor.label)),
      successor && h("span", null, "continued by ", link(successor.id, successor.label)),
    ];
    talk.refresh();
    body.classList.toggle("retired", successor !== null);
    for (const part of [unread, box.element, side]) part.hidden = successor !== null;
    if (successor) {
      const detail = `${view.place.id} can only be read`;
      const tools = [link(`agent:${session}`, "Agent"), link(chain, "Chain")];
      patch(top, heading({ ...view.node, status: "retired", detail }, tools));
      return patch(context, neighbours);
    }
    patch(context, healthRow(view.context, chain), neighbours);
    const interrupt = () => ask("conversation.interrupt", { session });
    patch(
      top,
      heading(view.node, [
        view.parent && link(`agent:${view.parent}`, "Parent", { title: view.parent }),
        view.ahead.team && link(view.ahead.team, "Team"),
        link(`session:${session}`, "Jobs"),
        link(chain, "Chain"),
        !view.reach.closed && action("Hand off", () => askToHandOff(session), complain),
        view.reach.busy && action("Interrupt", interrupt, complain),
      ]),
      question(view.context, session, complain),
      view.approvals.length > 0 &&
        section("Approvals", [
          view.approvals.map(card),
          view.more_approvals > 0 &&
            h("p.faint", null, `${number(view.more_approvals)} more wait.`),
        ]),
    );
    const more = view.info.unread - view.unread.length;
    patch(unread, view.unread.map(waiting), andMore("li", more));
    start.hidden = !view.start || view.reach.listening;
    patch(start, "To start an agent here: ", h("code.words", null, `${view.start} NAME`));
    box.draw([view.reach, ...view.subagents.map((each) => each.reach)]);
    patch(
      side,
      aheadSections(view.ahead, complain),
      plan(view.plan),
      todos(view.board),
      pins(view.board, session, complain),
      !preferences().hidden.includes("subagents") && subagents(view, box.writeTo, complain),
      usage(view),
    );
  };
}

/** @param {Feed.Unread} mail */
function waiting({ id, sender, lane, text }) {
  const state = lane === "queue" ? "Queued" : "For its next step";
  return h(
    "li",
    { "data-key": id },
    h("span.faint", null, sender ? `${state}, from ${sender}` : state),
    link(id, text, { class: "label", title: "Read all of it" }),
  );
}

// A team's mailbox, and the box in which a person writes to it.

import { app } from "../app.js";
import { h, patch } from "../dom.js";
import { ask } from "../feed.js";
import { submits } from "../forms.js";
import { action, ago, complaints, link, linked, section, status } from "../parts.js";

/** What was typed outlasts its tab. */
const drafts = /** @type {Map<string, { to: string, text: string }>} */ (new Map());

/** @param {string} id @param {number | null} upto */
export function mailbox(id, upto) {
  const draft = drafts.get(id) ?? { to: "", text: "" };
  drafts.set(id, draft);
  /** With it, sending again after a dropped connection delivers once. */
  let key = crypto.randomUUID();
  let team = "";
  const list = h("div");
  const { problem, complain } = complaints();
  const input = () => {
    [draft.text, key] = [box.value, crypto.randomUUID()];
  };
  const box = /** @type {HTMLTextAreaElement} */ (
    h("textarea", { rows: 2, input, "aria-label": "Message the team", placeholder: "Message" })
  );
  box.value = draft.text;
  const writeTo = (/** @type {string} */ name) => {
    draft.to = recipient.value = name;
    box.focus();
  };
  const recipient = /** @type {HTMLSelectElement} */ (
    h("select", { "aria-label": "To", change: () => writeTo(recipient.value) })
  );
  const send = (/** @type {"quiet" | "steer"} */ lane) => async () => {
    const { to, text } = draft;
    if (!text.trim()) return box.focus();
    await ask("team.send", { team, to: to || null, text, lane, key });
    if (draft.text === text) draft.text = box.value = "";
    upto = null;
  };
  const controls = [
    recipient,
    h("p"),
    action("Send quietly", send("quiet"), complain),
    action("Send and wake", send("steer"), complain),
  ];
  const form = submits("div.composer", "Send and wake", box, h("div.send", null, controls));
  form.hidden = !draft.text;
  const turn = (/** @type {number | null} */ to) => () => {
    upto = to;
    app.refresh();
  };

  /** @param {Feed.TeamView} view */
  const draw = ({ node, seats, mail, older_mail }) => {
    team = node.label;
    form.hidden = node.status === "disbanded" && !draft.text;
    const names = seats.map((seat) => seat.node.label);
    // One who has left stays chosen, so that what was meant for it does not go to everyone.
    const options = [...new Set(["", ...names, draft.to])].map((value) =>
      h("option", { value, selected: value === draft.to }, `To ${value || "everyone"}`),
    );
    patch(recipient, options);
    const letters = mail.map((each) => {
      const answerable = each.sender && names.includes(each.sender);
      const reply = h("button.text", { click: () => writeTo(each.sender ?? "") }, "Reply");
      return letter(each, answerable ? reply : null);
    });
    patch(
      list,
      letters.length ? letters : h("p.faint.note", null, "No mail."),
      h(
        "p.summary",
        null,
        upto !== null && h("button.text", { click: turn(null) }, "Newest"),
        older_mail !== null && h("button.text", { click: turn(older_mail) }, "Older"),
      ),
    );
  };
  return { element: section("Mail", [problem, form, list]), draw, writeTo, upto: () => upto };
}

/** @param {Feed.Posted} mail @param {HTMLElement | null} reply */
function letter({ id, origin, sender, to, lane, status: state, text, cut, at }, reply) {
  const from = { person: "Person", runtime: "Callboard", agent: `Agent ${sender}` }[origin];
  return h(
    "article.message",
    { "data-key": id, class: `from-${origin}` },
    h(
      "header",
      null,
      h("b", null, from),
      h("span.faint", null, `to ${to}, ${lane === "quiet" ? "quiet" : "waking"}`),
      status(state),
      ago(at),
      reply,
    ),
    h("p.words", null, linked(text), cut && ["… ", link(id, "Read it all")]),
  );
}

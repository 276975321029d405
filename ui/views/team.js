// `team-1` or `team:NAME`, or `team:team-1/mail-7` for its mailbox from that message back.

import { app, preferences } from "../app.js";
import { h, patch } from "../dom.js";
import { ask } from "../feed.js";
import {
  action,
  block,
  complaints,
  facts,
  heading,
  link,
  number,
  row,
  section,
  statusOf,
} from "../parts.js";
import { mailbox } from "./team-mail.js";

const ROWS = 50;
const COLUMNS = /** @type {const} */ (["claimed", "ready", "blocked", "done"]);

/** @typedef {{ status: (typeof COLUMNS)[number] | null, offset: number }} Filter */

export const title = (/** @type {string} */ argument) => argument.replace("/", ", ");

/** @type {import("./index.js").View["mount"]} */
export function mount(root, argument, signal) {
  const [, id = argument, upto] = /^(.*)\/mail-([1-9]\d{0,14})$/.exec(argument) ?? [];
  const top = h("div");
  const { problem, complain } = complaints();
  const mail = mailbox(id, upto ? Number(upto) : null);
  /** @type {Filter} */
  const filter = { status: null, offset: 0 };
  root.append(problem, top, mail.element);
  return async () => {
    const view = await ask("page.team", { id, ...filter, mail_upto: mail.upto() }, signal);
    const { hidden } = preferences();
    mail.element.hidden = !upto && hidden.includes("mail");
    const writeTo = mail.element.hidden ? null : mail.writeTo;
    const seats = view.seats.map((each) => seat(each, writeTo, complain));
    const { check, integration } = view.acceptance;
    patch(
      top,
      heading(view.node),
      (check || integration) &&
        facts([
          ["Check", check],
          ["Merges into", integration?.branch],
        ]),
      view.deadlock && section("Deadlock", block(view.deadlock)),
      !upto && [
        seats.length > 0 && section("Roster", seats),
        !hidden.includes("tickets") && board(view, filter),
      ],
    );
    mail.draw(view);
  };
}

/** @param {string[]} ids @param {number} more */
const links = (ids, more) => [ids.map((id) => link(id)), more > 0 && `+${number(more)}`];

/** @param {Feed.Seat} seat @param {((name: string) => void) | null} writeTo @param {(message: string) => void} complain */
function seat({ node, tickets, more_tickets, unread, branch, reach }, writeTo, complain) {
  const detail = [node.detail, unread > 0 && `${number(unread)} unread`, branch && `on ${branch}`];
  const interrupt = () => ask("conversation.interrupt", { session: reach.session });
  return h(
    "div.entry",
    { "data-key": node.label, role: "group", "aria-label": node.label },
    row(node, { detail: detail.filter(Boolean).join("; ") }),
    tickets.length > 0 && h("span.beside", null, "holds", links(tickets, more_tickets)),
    reach.busy && action("Interrupt", interrupt, complain),
    writeTo && !reach.closed && h("button", { click: () => writeTo(node.label) }, "Message"),
  );
}

/** @param {Feed.TeamView} view @param {Filter} filter */
function board({ counts, tickets, total, offset }, filter) {
  const go = (/** @type {Partial<Filter>} */ change) => () => {
    Object.assign(filter, change);
    app.refresh();
  };
  const filters = COLUMNS.map((name) => {
    const on = filter.status === name;
    const click = go({ status: on ? null : name, offset: 0 });
    return h(
      "button",
      { "aria-pressed": on, click },
      `${number(counts[name])} `,
      statusOf({ id: "ticket", status: name }),
    );
  });
  const rows = tickets.map(({ node, needs, more_needs }) =>
    h(
      "div.entry",
      { "data-key": node.id },
      row(node),
      needs.length > 0 && h("span.beside", null, "needs", links(needs, more_needs)),
    ),
  );
  const end = offset + tickets.length;
  const pages = h(
    "p.summary",
    null,
    `${number(offset + 1)} to ${number(end)} of ${number(total)}`,
    offset > 0 && h("button.text", { click: go({ offset: offset - ROWS }) }, "Previous"),
    end < total && h("button.text", { click: go({ offset: end }), "data-key": "next" }, "Next"),
  );
  return section(
    "Board",
    total ? [rows, total > ROWS && pages] : h("p.faint", null, "No tickets."),
    h("div.filters", null, filters),
  );
}

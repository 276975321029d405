import { app, messageOf } from "../app.js";
import { h, patch } from "../dom.js";
import { ask } from "../feed.js";
import { askToHandOff, healthRow, question } from "../handoff.js";
import {
  action,
  ago,
  block,
  complaints,
  counted,
  heading,
  link,
  linked,
  number,
  section,
  status,
} from "../parts.js";
import { plot } from "./chain-plot.js";
import { settingsForm } from "./chain-settings.js";

export const title = (/** @type {string} */ name) => `Chain ${name}`;

/** @type {import("./index.js").View["mount"]} */
export function mount(root, session, signal) {
  const top = h("div");
  const { problem, complain } = complaints();
  const form = settingsForm(session, signal);
  root.append(problem, top, form.element);
  /** The briefs that are unfolded. @type {Map<string, string>} */
  const briefs = new Map();

  const toggle = async (/** @type {string} */ id) => {
    try {
      if (!briefs.delete(id)) briefs.set(id, await ask("handoff.brief", { session, id }, signal));
    } catch (error) {
      if (!signal.aborted) complain(messageOf(error));
    }
    app.refresh();
  };
  /** @param {Feed.Member} member */
  const line = ({ node, messages, has_brief, path }) => {
    const brief = briefs.get(node.label);
    const props = { click: () => toggle(node.label), "aria-expanded": brief !== undefined };
    return h(
      "li",
      { "data-key": node.label, "aria-label": node.label },
      status(node.status),
      link(node.id, node.label),
      h(
        "span.faint",
        null,
        counted(messages, "message"),
        node.detail && linked(`; ${node.detail}`),
      ),
      h("span.end", null, has_brief && h("button.text", props, "Brief"), ago(node.at)),
      brief !== undefined && [block(brief), path && h("p.faint", null, `Saved as ${path}`)],
    );
  };

  return async () => {
    const view = await ask("page.chain", { session }, signal);
    const earlier = view.earlier_members;
    patch(
      top,
      heading(view.node, [
        view.node.id.startsWith("agent:") && link(view.node.id, "Agent"),
        link(`session:${session}`, "Jobs"),
        action("Hand off", () => askToHandOff(session), complain),
      ]),
      question(view.context, session, complain),
      section("Context", [
        h("p.summary.context", null, healthRow(view.context, null)),
        view.plot ? plot(view.plot) : h("p.faint", null, "No model turn has been recorded."),
      ]),
      section("Sessions", [
        earlier > 0 && h("p.faint", null, `${number(earlier)} earlier ones are not shown.`),
        h("ul.members", null, view.members.map(line)),
      ]),
      view.log.length > 0 &&
        section("Decisions", h("ul.decisions", { tabindex: 0 }, view.log.map(decision))),
    );
    form.draw(view);
  };
}

/** @param {Feed.LogLine} line */
function decision({ at, what, reason }) {
  const name = what === "failed" ? status(what) : h("span", null, what);
  return h("li", null, name, h("span.faint", null, linked(reason)), ago(at));
}

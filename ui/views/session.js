import { cancel } from "../cancelling.js";
import { h, patch } from "../dom.js";
import { ask } from "../feed.js";
import { jobList } from "../list.js";
import { action, ago, complaints, heading, link, row, section } from "../parts.js";
import { aheadSections } from "./ahead.js";

export const title = (/** @type {string} */ name) => name;

/** @type {import("./index.js").View["mount"]} */
export function mount(root, session, signal) {
  const top = h("div");
  const { problem, complain } = complaints();
  const jobs = jobList("Jobs", { session }, signal);
  root.append(problem, top, h("div.grows", null, jobs.element));
  const cancelAll = () => cancel(`session:${session}`, `all of ${session}`);
  const rows = (/** @type {Feed.Node[]} */ nodes) =>
    nodes.map((node) => row(node, { end: ago(node.at) }));
  return async () => {
    jobs.refresh();
    const { node, groups, waits, live, handed_off, ahead, plans } = await ask(
      "page.session",
      { session },
      signal,
    );
    patch(
      top,
      heading(node, [
        node.id.startsWith("agent:") && link(node.id, "Agent"),
        ahead.team && link(ahead.team, "Team"),
        handed_off && link(`chain:${session}`, "Chain"),
        live && action("Cancel all", cancelAll, complain),
      ]),
      aheadSections(ahead, complain),
      plans.length > 0 && section("Plans", rows(plans)),
      waits.length > 0 && section("Waits", rows(waits)),
      groups.length > 0 && section("Groups", rows(groups)),
    );
  };
}

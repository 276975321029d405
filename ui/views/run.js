import { h, patch } from "../dom.js";
import { ask } from "../feed.js";
import { facts, heading, link, moment, row, section, stateBar } from "../parts.js";

/** @type {import("./index.js").View["mount"]} */
export function mount(root, id, signal) {
  return async () => {
    const { node, ending, pid, opened_at, continued_by, phases, jobs } = await ask(
      "page.run",
      { id },
      signal,
    );
    const items = phases.map((phase) =>
      h("li", { "data-key": phase.id }, link(phase.id, phase.label), stateBar(phase.counts)),
    );
    patch(
      root,
      heading({ ...node, detail: ending }),
      facts([
        ["Started", moment(opened_at)],
        ["Process", pid],
        ["Continued by", continued_by && link(continued_by)],
      ]),
      section(
        "Phases",
        items.length ? h("ol.phases", null, items) : h("p.faint", null, "It has made no group."),
      ),
      jobs.length > 0 &&
        section(
          "Other jobs",
          jobs.map((job) => row(job)),
        ),
    );
  };
}

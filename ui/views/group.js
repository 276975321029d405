import { cancel } from "../cancelling.js";
import { h, patch } from "../dom.js";
import { ask } from "../feed.js";
import { jobList } from "../list.js";
import {
  action,
  complaints,
  duration,
  facts,
  heading,
  link,
  moment,
  number,
  section,
  sessionLink,
  shapeOf,
  stateBar,
  words,
} from "../parts.js";

/** @type {import("./index.js").View["mount"]} */
export function mount(root, id, signal) {
  const top = h("div");
  const { problem, complain } = complaints();
  const members = jobList("Members", { group: id }, signal);
  root.append(problem, top, h("div.grows", null, members.element));
  return async () => {
    members.refresh();
    const view = await ask("page.group", { id }, signal);
    const { counts, session, run, created_at, total } = view.info;
    const live = counts.running + counts.queued;
    const tools = [
      view.can_retry &&
        counts.succeeded + live < total &&
        action("Retry unsuccessful", () => ask("job.retry", { ids: [id] }), complain),
      live > 0 && action("Cancel all", () => cancel(id), complain),
    ];
    patch(
      top,
      view.node &&
        heading(
          { ...view.node, detail: `${number(total - live)} of ${number(total)} settled` },
          tools,
        ),
      stateBar(counts),
      facts([
        ["Session", sessionLink(session)],
        ["Run", run && link(run)],
        ["Made", moment(created_at)],
        ["Median time", view.median_s != null && duration(view.median_s)],
      ]),
      view.bars.length > 0 && timeline(view),
    );
  };
}

/** @param {Feed.GroupView} view */
function timeline({ bars, span_s, info }) {
  /** @param {number} from @param {number} to */
  const across = (from, to) =>
    `left:${(100 * from) / (span_s || 1)}%;width:${(100 * Math.max(0, to - from)) / (span_s || 1)}%`;
  const lanes = bars.map(({ node, queued, started, ended, straggler }) => {
    const waited = `queued for ${duration((started ?? ended) - queued)}`;
    const title = `${node.id}: ${node.label}\n${words(node.status)}; ${waited}${started == null ? "" : `, ran for ${duration(ended - started)}`}`;
    const failed = ["failed", "timed_out", "lost"].includes(node.status);
    const spans = [
      h("i", { style: across(queued, started ?? ended) }),
      started != null &&
        h("b", {
          class: `${shapeOf(node.status)}${failed ? " marked" : ""}`,
          style: across(started, ended),
        }),
    ];
    // The list of members below is the way for keyboards and screen readers.
    return link(node.id, spans, {
      "data-key": node.id,
      title,
      tabindex: -1,
      class: straggler && "straggler",
    });
  });
  const slow = bars.filter((bar) => bar.straggler);
  const height = Math.max(2, Math.min(12, Math.floor(220 / bars.length)));
  const sampled =
    bars.length < info.total ? `${number(bars.length)} of ${number(info.total)} jobs; ` : "";
  return section(
    "Timeline",
    [
      h("div.timeline", { "aria-hidden": true, style: `--lane:${height}px` }, lanes),
      h(
        "div.axis.faint",
        null,
        h("span", null, "0"),
        h("span", null, duration(span_s / 2)),
        h("span", null, duration(span_s)),
      ),
      slow.length > 0 &&
        h(
          "p.chips",
          null,
          "Stragglers:",
          slow.map(({ node }) => link(node.id, `${node.id} (${duration(node.elapsed_s ?? 0)})`)),
        ),
    ],
    h("span.faint", null, `${sampled}a line is time in the queue, a bar is time running`),
  );
}

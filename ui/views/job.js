import { app } from "../app.js";
import { h, patch } from "../dom.js";
import { ask } from "../feed.js";
import { Output } from "../output.js";
import {
  action,
  bytes,
  complaints,
  duration,
  facts,
  heading,
  link,
  moment,
  section,
  status,
} from "../parts.js";
import { stepsOf } from "../steps.js";

/** @type {import("./index.js").View["mount"]} */
export function mount(root, id, signal) {
  const [top, below] = [h("div"), h("div.grows")];
  const { problem, complain } = complaints();
  root.append(problem, top, below);
  /** An earlier attempt whose output was asked for. @type {number | null} */
  let chosen = null;
  /** @type {Output | undefined} */
  let output;
  const steps = stepsOf(id, signal, complain);
  let life = new AbortController();

  return async () => {
    const { info, node, result, cannot_retry, agent } = await ask("page.job", { id }, signal);
    const live = info.status === "queued" || info.status === "running";
    const attempt = chosen ?? (info.attempt + Number(info.status === "queued") || 1);
    const show = (/** @type {number} */ number) => {
      chosen = number === info.attempt ? null : number;
      app.refresh();
    };
    const retry = !cannot_retry && action("Retry", () => ask("job.retry", { ids: [id] }), complain);
    const goOn = async () =>
      confirm("Run the calls that have no record? They may repeat what the recorded ones did.") &&
      ask("workflow.retry", { job: id, go_on: true });
    patch(
      top,
      heading(
        node,
        live
          ? action(
              "Cancel",
              () => ask("job.cancel", { ids: [id], reason: "cancelled on the page" }),
              complain,
            )
          : [
              retry,
              info.halted && info.error?.type === "Mismatch" && action("Go on", goOn, complain),
            ],
      ),
      !live && info.status !== "succeeded" && cannot_retry && h("p.faint", null, cannot_retry),
      about(info, agent),
      !info.workflow && info.earlier_attempts.length > 0 && attempts(info, attempt, show),
      info.error?.traceback &&
        section("Traceback", h("pre.block.traceback", { tabindex: 0 }, info.error.traceback)),
      result != null && section("Result", h("pre.block", { tabindex: 0 }, result)),
    );
    if (info.workflow) {
      if (!steps.element.parentNode) below.append(steps.element);
      return steps.refresh();
    }
    if (output?.target.attempt !== attempt) {
      life.abort();
      life = new AbortController();
      output = new Output(id, attempt, AbortSignal.any([signal, life.signal]));
      below.replaceChildren(output.element);
    }
    output.refresh();
  };
}

/** @param {Feed.JobInfo} info @param {string | null} agent */
function about(info, agent) {
  const processes = (/** @type {Feed.Process[]} */ found) =>
    found.map(({ name, pid }) => `${name} (${pid})`).join(", ");
  return [
    info.command &&
      (info.command !== info.label || info.command.length > 60) &&
      h("pre.block", { tabindex: 0 }, info.command),
    facts([
      ["Exit code", info.exit_code],
      ["Signal", info.signal],
      ["Attempt", info.attempt || null],
      ["Session", link(`session:${info.session}`, info.session)],
      ["Agent", agent && link(`agent:${agent}`, agent)],
      ["Workflow", info.workflow],
      ["Key", info.workflow && info.key],
      ["Started by", info.parent && link(info.parent)],
      ["Group", info.group && link(info.group)],
      ["Run", info.run && link(info.run)],
      ["Pool", info.pool],
      ["Priority", info.priority || null],
      ["Expected to start", info.expected_at && moment(info.expected_at)],
      ["Queue", info.queue],
      ["Worker", info.worker],
      ["Started", info.started_at && moment(info.started_at)],
      [
        "Silent for",
        !agent && info.silent_s != null && info.silent_s >= 10 && duration(info.silent_s),
      ],
      ["Process", info.pid],
      ["Function", info.function],
      ["Directory", info.cwd],
      ["Reused", info.reused && "found by its key"],
      ["Dropped", info.dropped_bytes > 0 && `${bytes(info.dropped_bytes)} of output`],
      ["Left running", processes(info.leftovers)],
      ["Could not be ended", processes(info.escaped)],
    ]),
  ];
}

/** @param {Feed.JobInfo} info @param {number} shown @param {(attempt: number) => void} show */
function attempts(info, shown, show) {
  const present =
    info.started_at == null
      ? []
      : [{ attempt: info.attempt, status: info.status, reason: info.reason }];
  const all = [...info.earlier_attempts.slice(-20), ...present];
  const buttons = all.map(({ attempt, status: name, reason }) =>
    h(
      "button",
      { "aria-pressed": attempt === shown, title: reason, click: () => show(attempt) },
      `${attempt} `,
      status(name),
    ),
  );
  return section("Attempts", h("div.chips", null, buttons));
}

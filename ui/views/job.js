import { app } from "../app.js";
import { agree } from "../asking.js";
import { cancel } from "../cancelling.js";
import { h, patch } from "../dom.js";
import { ask } from "../feed.js";
import { Output } from "../output.js";
import {
  action,
  block,
  bytes,
  complaints,
  duration,
  facts,
  heading,
  link,
  moment,
  section,
  sessionLink,
  status,
  words,
} from "../parts.js";
import { stepsOf } from "../steps.js";
import { holders } from "./pool.js";

/** `job-3`, or one attempt as `job-3/2`, or a match in its output. @param {string} address */
function parse(address) {
  const [, id = address, attempt, cursor, ...mark] =
    /^(job-\d+)\/([1-9]\d{0,8})(?:\/(\d{1,15})\/(\d{1,6})-(\d{1,6}))?$/.exec(address) ?? [];
  const place = cursor ? { cursor: Number(cursor), mark: mark.map(Number) } : undefined;
  return { id, attempt: Number(attempt) || null, place };
}

export function title(/** @type {string} */ address) {
  const { id, attempt, place } = parse(address);
  return place ? `Match in ${id}` : attempt ? `${id}, attempt ${attempt}` : id;
}

export const isQuery = (/** @type {string} */ address) => parse(address).attempt !== null;

/** @type {import("./index.js").View["mount"]} */
export function mount(root, address, signal) {
  const asked = parse(address);
  const { id } = asked;
  const [top, below] = [h("div"), h("div.grows")];
  const { problem, complain } = complaints();
  root.append(problem, top, below);
  /** The attempt to show, in place of whichever is the latest. */
  let chosen = asked.attempt;
  /** A retry changes it, even one that keeps the number of an attempt that never began. */
  let queuedAt = 0;
  /** @type {Output | undefined} */
  let output;
  const steps = stepsOf(id, signal, complain);
  let life = new AbortController();

  return async () => {
    const view = await ask("page.job", { id, attempt: chosen }, signal);
    const { info, node, result, cannot_retry, agent, slots } = view;
    const retried = queuedAt > 0 && queuedAt !== info.queued_at;
    queuedAt = info.queued_at;
    const live = info.status === "queued" || info.status === "running";
    const all = attemptsOf(info);
    const latest = all[all.length - 1].attempt;
    const shown = retried ? undefined : all.find((each) => each.attempt === chosen);
    if (!shown) chosen = null;
    const attempt = chosen ?? latest;
    const earlier = shown && attempt !== latest;
    const which = earlier ? ` of attempt ${attempt} (${words(shown.status)})` : "";
    const traceback = chosen ? view.traceback : info.error?.traceback;
    const show = (/** @type {number} */ number) => {
      chosen = number === latest ? null : number;
      app.refresh();
    };
    const retry = !cannot_retry && action("Retry", () => ask("job.retry", { ids: [id] }), complain);
    const goOn = async () =>
      (await agree("Go on?", "Yes, go on", [
        "Run the calls that have no record. They may repeat what the recorded ones did",
      ])) && ask("workflow.retry", { job: id, go_on: true });
    patch(
      top,
      heading(
        node,
        live
          ? action("Cancel", () => cancel(id), complain)
          : [
              retry,
              info.halted && info.error?.type === "Mismatch" && action("Go on", goOn, complain),
            ],
      ),
      !live && info.status !== "succeeded" && cannot_retry && h("p.faint", null, cannot_retry),
      about(info, agent, slots.pool),
      slots.awaited && holders(slots.awaited),
      !info.workflow && all.length > 1 && attempts(all, attempt, show),
      traceback &&
        section(`Traceback${which}`, h("pre.block.traceback", { tabindex: 0 }, traceback)),
      result != null && section("Result", block(result)),
    );
    if (info.workflow) {
      if (!steps.element.parentNode) below.append(steps.element);
      return steps.refresh();
    }
    if (retried || output?.target.attempt !== attempt) {
      life.abort();
      life = new AbortController();
      const place = attempt === asked.attempt ? asked.place : undefined;
      output = new Output(id, attempt, AbortSignal.any([signal, life.signal]), place);
      below.replaceChildren(output.element);
    }
    const size = attempt === info.attempt && info.status === "running" ? info.output_bytes : 0;
    output.update(`Output${which}`, size);
  };
}

/** @param {Feed.JobInfo} info @param {string | null} agent @param {string | null} pool */
function about(info, agent, pool) {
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
      ["Session", sessionLink(info.session)],
      ["Agent", agent && link(`agent:${agent}`, agent)],
      ["Workflow", info.workflow],
      ["Key", info.workflow && info.key],
      ["Started by", info.parent && link(info.parent)],
      ["Group", info.group && link(info.group)],
      ["Run", info.run && link(info.run)],
      ["Pool", pool && link(pool, info.pool)],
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

/**
 * The last is the one that runs, waits to run or has ended the job. There is always one.
 * @param {Feed.JobInfo} info @returns {{ attempt: number, status: string, reason?: string | null }[]}
 */
function attemptsOf({ attempt, status, reason, started_at, earlier_attempts: earlier }) {
  if (started_at != null) return [...earlier, { attempt, status, reason }];
  const next = { attempt: attempt + 1, status, reason };
  return status === "queued" || !earlier.length ? [...earlier, next] : earlier;
}

/** @param {ReturnType<typeof attemptsOf>} all @param {number} shown @param {(attempt: number) => void} show */
function attempts(all, shown, show) {
  const buttons = all
    .slice(-20)
    .map(({ attempt, status: name, reason }) =>
      h(
        "button",
        { "aria-pressed": attempt === shown, title: reason, click: () => show(attempt) },
        `${attempt} `,
        status(name),
      ),
    );
  return section("Attempts", h("div.chips", null, buttons));
}

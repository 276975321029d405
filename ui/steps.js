// A workflow's steps on a timeline, a page at a time, and the form that signals it.

import { app, messageOf, now } from "./app.js";
import { agree } from "./asking.js";
import { h, patch } from "./dom.js";
import { ask } from "./feed.js";
import { guarded } from "./guard.js";
import { say } from "./outcome.js";
import {
  action,
  block,
  coming,
  duration,
  facts,
  left,
  moment,
  number,
  section,
  shapeOf,
  status,
} from "./parts.js";

const PAGE = 50;

/** @param {string} job @param {AbortSignal} signal @param {(message: string) => void} complain */
export function stepsOf(job, signal, complain) {
  let sending = false;
  const element = h("div");
  /** With null, it follows the last steps. @type {number | null} */
  let offset = null;
  let notable = false;
  /** The row that is unfolded. */
  let chosen = 0;

  /** @param {string} label @param {number | null} to @param {boolean} disabled */
  const turn = (label, to, disabled) => {
    const click = () => {
      offset = to;
      app.refresh();
    };
    return h("button", { click, disabled }, label);
  };

  /** @param {Feed.Timeline} view */
  function tools({ total, offset: at, rows }) {
    const change = () => {
      [notable, offset] = [!notable, null];
      app.refresh();
    };
    const end = at + rows.length;
    return [
      total > PAGE && [
        h("span.faint", null, `${number(at + 1)} to ${number(end)} of ${number(total)}`),
        turn("First", 0, at === 0),
        turn("Earlier", Math.max(0, at - PAGE), at === 0),
        turn("Later", end + PAGE < total ? end : null, end >= total),
        turn("Latest", null, offset === null),
      ],
      h("label", null, h("input", { type: "checkbox", checked: notable, change }), "Only notable"),
    ].flat();
  }

  /** @param {Feed.Timeline} view */
  function timeline({ rows, info }) {
    const endOf = (/** @type {Feed.StepRow} */ { step, forgotten }) =>
      step.ended_at ?? (forgotten ? step.started_at : (info.ended_at ?? now()));
    const from = Math.min(...rows.map(({ step }) => step.started_at));
    const span = Math.max(...rows.map(endOf)) - from;
    const share = (/** @type {number} */ seconds) => `${(100 * seconds) / (span || 1)}%`;
    const items = rows.map((row) => {
      const { step, state, notes, forgotten } = row;
      const [open, took] = [chosen === row.number, endOf(row) - step.started_at];
      const shape = step.kind === "recovery" ? "unknown" : shapeOf(state);
      const click = () => {
        chosen = open ? 0 : row.number;
        app.refresh();
      };
      const bar = `left:${share(step.started_at - from)};width:${share(took)}`;
      const live = state === "running" || state === "waiting";
      const line = h(
        "button.row",
        { click, "aria-expanded": open, class: forgotten && "forgotten" },
        status(state === "event" ? step.kind : state, false, shape),
        h(
          "span.what",
          null,
          h("span.label", null, row.title),
          h("span.detail", null, notes.join("; ")),
          live && left(step.until),
        ),
        h("span.lane", null, h("b", { class: shape, style: bar })),
        h("span.time", { "data-since": live && step.started_at }, step.call && duration(took)),
      );
      return h("li", { "data-key": row.number }, line, open && unfolded(row, info));
    });
    return [
      h("ul.steps", null, items),
      h("p.faint", null, `The bars span ${duration(span)}, from ${moment(from)}.`),
    ];
  }

  /** @param {Feed.StepRow} row @param {Feed.JobInfo} info */
  function unfolded({ title, step, notes, forgotten }, info) {
    const retry = async () =>
      (await agree(`Retry from ${title}?`, "Yes, retry", [
        `Run ${title} again`,
        "Run every step that was recorded after it again, and forget their results",
      ])) && ask("workflow.retry", { job, step: step.seq });
    const text = step.error?.traceback || step.result;
    return h(
      "div",
      null,
      facts([
        ["Step", title],
        ["Seq", step.seq],
        ["Key", step.key],
        ["Started", moment(step.started_at)],
        ["Until", step.until && (step.ended_at ? moment(step.until) : coming(step.until))],
        ["Notes", notes.join("; ")],
      ]),
      text && block(text),
      info.ended_at && step.call && !forgotten && action("Retry from here", retry, complain),
    );
  }

  /** @param {string[]} receiving */
  function signalling(receiving) {
    const submit = async (/** @type {SubmitEvent} */ event) => {
      event.preventDefault();
      const form = /** @type {HTMLFormElement} */ (event.target);
      const [name, payload] = [...new FormData(form).values()].map(String);
      if (sending) return;
      complain("");
      sending = true;
      await ask("workflow.signal", { job, name, payload: payload.trim() || "null" }).then(
        () => {
          form.reset();
          say(`Sent ${name}.`);
        },
        (error) => complain(messageOf(error)),
      );
      sending = false;
    };
    /** @param {string} name @param {import("./dom.js").Props} props */
    const field = (name, props) =>
      h("input", { type: "text", name, "aria-label": name, autocomplete: "off", ...props });
    return h(
      "form.chips",
      { submit },
      field("Name", { placeholder: "Name", required: true, value: receiving[0] }),
      field("Payload", { placeholder: "Payload, as JSON" }),
      guarded(h("button", { type: "submit" }, "Send")),
    );
  }

  const refresh = async () => {
    const view = await ask("workflow.timeline", { job, offset, limit: PAGE, notable }, signal);
    const { info, rows, receiving } = view;
    patch(
      element,
      facts([
        ["Arguments", view.arguments && h("code", null, view.arguments)],
        ["Recoveries", view.recoveries > 0 && number(view.recoveries)],
        ["Receiving", receiving.join(", ")],
      ]),
      info.ended_at == null && section("Signal", signalling(receiving)),
      section("Steps", rows.length ? timeline(view) : h("p.faint", null, "None."), tools(view)),
    );
  };
  return { element, refresh };
}

// The health of a context, the question of whether to hand off, and asking for a handoff.

import { agree } from "./asking.js";
import { h } from "./dom.js";
import { ask, Refusal } from "./feed.js";
import { say } from "./outcome.js";
import { action, bytes, counted, link, number, status } from "./parts.js";

/** @typedef {(message: string) => void} Complain */

/**
 * Resolves once there is a successor.
 * @param {string} session @param {number | "all" | null} [turns]
 * @param {() => void} [accepted] Called as soon as the request is recorded.
 */
export async function handOff(session, turns = null, accepted) {
  const wish = await ask("handoff.want", { session, turns, reason: "a person asked for it" });
  accepted?.();
  await seeThrough(session, wish.session);
}

/** For a button, which says less than a typed command. @param {string} session */
export async function askToHandOff(session) {
  const effects = [
    "Retire its present session, which can then only be read",
    "Start a fresh one from a brief. All live work carries on",
  ];
  if (!(await agree(`Hand off ${session}?`, "Yes, hand off", effects))) return;
  await handOff(session, null, () => say(`${session} hands off at its next safe point.`));
  say(`${session} has moved to a fresh session.`);
}

/** A loop makes its own handoff, with a narrative. @param {string} session @param {string} retiring */
async function seeThrough(session, retiring) {
  while (!(await ask("handoff.await_move", { session, retiring }))) {
    try {
      await ask("handoff.drain", { session });
      await ask("handoff.move", { session, retiring });
    } catch (error) {
      const loopHasStarted = error instanceof Refusal && error.code === "stale";
      if (!loopHasStarted) throw error;
    }
  }
}

/** The turns that `/handoff [N|all]` names; undefined for any other text. @param {string} text */
export function turnsOfCommand(text) {
  const [command, ...rest] = text.trim().split(/\s+/);
  if (command !== "/handoff") return undefined;
  const turns = rest.join(" ");
  if (!turns) return null;
  if (turns === "all") return "all";
  if (/^-?\d{1,9}$/.test(turns)) return Number(turns);
  throw new Refusal(
    "invalid_input",
    "Write /handoff alone, or with a number of requests or “all”.",
  );
}

/** @param {Feed.ContextRow} row @param {string | null} chain Where the window can be set. */
export function healthRow({ health, wanted }, chain) {
  const { level, tokens, window, fill, size, compactions, turns_left } = health;
  const settings = chain ? link(chain, "the settings") : "the settings below";
  return [
    status(level),
    window === null || fill === null
      ? h("span", null, `${counted(tokens, "token")} of an unknown window`)
      : h("span", null, h("b", null, `${Math.round(fill * 100)}%`), ` of ${number(window)} tokens`),
    h("span", null, bytes(size)),
    compactions > 0 && h("span", null, counted(compactions, "compaction")),
    turns_left !== null && h("span", null, `about ${counted(turns_left, "turn")} left`),
    wanted && h("span", null, "a handoff is due"),
    window === null &&
      h(
        "span.hint",
        null,
        "Set the window in ",
        settings,
        " or with ",
        h("code", null, "--context-window"),
        ".",
      ),
  ];
}

/**
 * It takes no focus, so a key meant for the message box cannot answer it.
 * @param {Feed.ContextRow} row @param {string} session @param {Complain} complain
 */
export function question({ question: reason, proposal, health }, session, complain) {
  /** @param {string} label @param {Feed.AnswerHandoff["choice"]} choice */
  const answer = (label, choice) =>
    action(
      label,
      async () => {
        await ask("handoff.answer", { session, choice, proposal });
        if (choice !== "later") await seeThrough(session, health.session);
      },
      complain,
    );
  return (
    reason !== null &&
    h(
      "div.approval.question",
      { role: "alertdialog", "aria-label": "Hand off?", "data-key": `question ${proposal}` },
      h("p", null, status("asking"), h("b", null, "Hand off to a fresh session?")),
      h("p.faint", null, `It is advised because ${reason}. All live work carries on.`),
      h("p", null, answer("Now", "now"), answer("Always", "always"), answer("Later", "later")),
    )
  );
}

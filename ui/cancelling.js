// Cancelling a job, a group or a session. The runtime lists what that would do, and does no more.

import { agree } from "./asking.js";
import { ask } from "./feed.js";
import { say } from "./outcome.js";
import { number } from "./parts.js";

/** @param {string} id A job, a group or `session:NAME`. @param {string} name */
export async function cancel(id, name = id) {
  let listing = await ask("page.cancel", { id });
  let question = `Cancel ${name}?`;
  while (listing?.effects.length) {
    const { effects, unlisted, open_ended } = listing;
    const lines = [
      ...effects,
      unlisted > 0 && `Cancel ${number(unlisted)} more jobs and waits`,
      open_ended && "Cancel any of its jobs and waits that start before you answer",
    ];
    if (!(await agree(question, "Yes, cancel", lines))) return;
    listing = await ask("page.cancel", { id, agreed: effects, open_ended });
    question = `More has come, so nothing was done. Cancel ${name}?`;
  }
  say(listing ? "Nothing is left to cancel." : `Cancelled ${name}.`);
}

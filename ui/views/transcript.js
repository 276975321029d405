// `transcript:session-3` is where that id leads when nothing says whose session it is.

import { ask } from "../feed.js";
import * as agent from "./agent.js";

/** @type {import("./index.js").View["mount"]} */
export function mount(root, id, signal) {
  /** @type {ReturnType<typeof agent.mount> | undefined} */
  let refresh;
  return async () => {
    refresh ??= agent.mount(root, `${await ask("page.name_of", { id }, signal)}//${id}`, signal);
    await refresh();
  };
}

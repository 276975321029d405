// A transcript of any length. A message never changes, so each is built once; few are in the DOM.

import { coalesced, messageOf } from "./app.js";
import { h, patch } from "./dom.js";
import { ask, sleep } from "./feed.js";
import { ago, counted, diffLines, icon, linked, number, status } from "./parts.js";

const PAGE = 50;
const MOST = 150;
const NEAR_END_PX = 24;
const RETRY_MS = 1000;

/**
 * @param {string} session @param {string | null} id One session of its chain, or whichever is head.
 * @param {number | null} target The position to open at, or the end.
 * @param {AbortSignal} signal @param {(message: string) => void} complain
 */
export function transcript(session, id, target, signal, complain) {
  /** What is in the DOM is from `first` up to `end`. */
  let [first, end, total, head] = [0, 0, 0, ""];
  let following = target === null;
  /** @type {"earlier" | "later" | "latest" | "target" | "brief" | null} */
  let move = following ? "latest" : "target";
  let lastTop = 0;
  /** Whether a successor was opened while we watched. */
  let atBrief = false;

  const go = (/** @type {typeof move} */ to) => () => {
    move = to;
    following = to === "latest";
    refresh();
  };
  const list = h("div.messages");
  const draft = h("div.draft", { hidden: true, "aria-live": "off" });
  const none = h("p.faint", { hidden: true }, "Nothing has been said.");
  const earlier = h("button.text", { click: go("earlier"), hidden: true }, "Earlier messages");
  const later = h("button.text", { click: go("later"), hidden: true }, "Later messages");
  const latest = h("button.text", { click: go("latest"), hidden: true }, "Go to the end");
  const count = h("span.faint");
  const scroll = () => {
    const { scrollTop, scrollHeight, clientHeight } = scroller;
    // Putting a short transcript in a long one's place scrolls too, and nobody asked for that.
    if (scrollHeight <= clientHeight) return;
    if (scrollHeight - scrollTop - clientHeight < NEAR_END_PX) following = end === total;
    else if (scrollTop < lastTop) following = false;
    lastTop = scrollTop;
    latest.hidden = following;
  };
  // Whoever unfolds something wants to read it, and not to be carried past it.
  const click = (/** @type {Event} */ event) => {
    if (!(event.target instanceof Element && event.target.closest("summary, .all"))) return;
    following = false;
    latest.hidden = false;
  };
  const props = { scroll, click, tabindex: 0, role: "log", "aria-label": "Messages" };
  const scroller = h("div.talk", props, earlier, none, list, later, draft);
  const keepUp = () => {
    if (following) scroller.scrollTop = scroller.scrollHeight;
    lastTop = scroller.scrollTop;
  };
  const resizes = new ResizeObserver(keepUp);
  resizes.observe(scroller);
  signal.addEventListener("abort", () => resizes.disconnect());

  if (id === null) followDraft(session, draft, keepUp, signal);

  /** @param {Feed.Said} said */
  const build = (said) => {
    const found = said.position === target;
    const unfolded = found || (atBrief && said.position === 0);
    const element = message(said, { session, id: head }, unfolded, signal, complain);
    element.classList.toggle("found", found);
    return element;
  };

  /** @param {typeof move} to */
  const wanted = (to) => {
    if (to === "latest") return { start: null, limit: PAGE };
    if (to === "brief") return { start: 0, limit: PAGE };
    if (to === "target") return { start: Math.max(0, (target ?? 0) - PAGE / 2), limit: PAGE };
    if (!to && !following && end - first >= MOST) return { start: end, limit: 1 };
    if (to !== "earlier" || !first) return { start: end, limit: PAGE };
    return { start: Math.max(0, first - PAGE), limit: Math.min(first, PAGE) };
  };

  /** @param {Feed.Said[]} messages @param {typeof move} to */
  const place = (messages, to) => {
    if (to === "latest" || to === "target" || to === "brief") {
      list.replaceChildren();
      first = end = messages[0]?.position ?? 0;
    }
    const backwards = messages.length > 0 && messages[0].position < first;
    const anchor = backwards ? list.firstElementChild : list.lastElementChild;
    const top = anchor?.getBoundingClientRect().top ?? 0;
    if (backwards) {
      list.prepend(...messages.map(build));
      first -= messages.length;
      for (; end - first > MOST; end--) list.lastElementChild?.remove();
    } else {
      // Nothing is taken away from under a reader.
      const added = to || following ? messages : messages.slice(0, MOST - (end - first));
      list.append(...added.map(build));
      end += added.length;
      for (; end - first > MOST; first++) list.firstElementChild?.remove();
    }
    [earlier.hidden, later.hidden, none.hidden] = [!first, end === total, total > 0];
    latest.hidden = following;
    patch(count, total > 0 && counted(total, "message"));
    if (anchor) scroller.scrollTop += anchor.getBoundingClientRect().top - top;
    const found = to === "target" && list.querySelector(".found");
    if (found instanceof HTMLElement) scroller.scrollTop = found.offsetTop - 40;
    if (to === "brief") scroller.scrollTop = 0;
    keepUp();
  };

  const load = async () => {
    const to = move;
    const window = await ask("page.transcript", { session, id, ...wanted(to) }, signal);
    if (move === to) move = null;
    const [handedOff, pruned] = [head !== "" && window.head !== head, window.total < total];
    [head, total] = [window.head, window.total];
    const missing = to === "target" && !window.messages.length;
    if (handedOff) {
      [atBrief, target] = [true, null];
      go("brief")();
    } else if (pruned || missing || (following && !to && total > end + PAGE)) go("latest")();
    else place(window.messages, to);
  };
  const refresh = coalesced(() =>
    load().catch((error) => error.code === "dropped" || complain(messageOf(error))),
  );

  const top = h("div.heading", null, h("h2", null, "Transcript"), count, latest);
  return {
    element: h("section.transcript", { "aria-label": "Transcript" }, top, scroller),
    refresh,
  };
}

/**
 * Keeps `element` showing what the agent is in the middle of saying and calling.
 * @param {string} session @param {HTMLElement} element
 * @param {() => void} drawn @param {AbortSignal} signal
 */
async function followDraft(session, element, drawn, signal) {
  /** @type {string | null} */
  let unlike = null;
  while (!signal.aborted) {
    /** @type {Feed.Draft | null} The transcript's own request reports any refusal. */
    const draft = await ask("conversation.await_draft", { session, unlike }, signal).catch(
      () => null,
    );
    const { text = "", calls = [] } = draft ?? {};
    unlike = draft?.version ?? null;
    element.hidden = !text && !calls.length;
    patch(
      element,
      text !== "" && h("p.words", null, linked(text)),
      calls.map((call) => h("p.faint", null, `Calling ${call}…`)),
    );
    drawn();
    if (!draft || !element.isConnected) await sleep(RETRY_MS);
  }
}

/**
 * @param {Feed.Said} said @param {{ session: string, id: string }} source
 * @param {boolean} found Shown whole and unfolded.
 * @param {AbortSignal} signal @param {(message: string) => void} complain
 */
function message(said, source, found, signal, complain) {
  const { position } = said;
  const passages = said.passages.map(({ title, gist, text, more_chars, call, is_diff }) => {
    const content = is_diff ? diffLines(text) : linked(text);
    const kind = is_diff ? "pre.log" : title ? "pre" : "p.words";
    const body = h(kind, null, content, more_chars > 0 && "…");
    const showAll = async () => {
      try {
        patch(body, linked(await whole({ ...source, position, call }, signal)));
        all.remove();
      } catch (error) {
        if (!signal.aborted) complain(messageOf(error));
      }
    };
    const label = `Show all (${number(more_chars)} more characters)`;
    const all = h("button.text.all", { click: showAll }, label);
    if (found && more_chars) showAll();
    if (!title) return [body, more_chars > 0 && all];
    const line = [icon("twisty"), h("b", null, title), said.failed && status("failed")];
    const summary = h("summary", null, line, h("span.detail", null, gist));
    return h("details", { open: found }, summary, body, more_chars > 0 && all);
  });
  return h(
    "article.message",
    { class: `from-${said.role}`, "aria-label": said.speaker },
    said.role !== "tool" && h("header", null, h("b.label", null, said.speaker), ago(said.at)),
    passages,
    said.images > 0 && pictures(said.images, { ...source, position }, signal, complain),
    said.more_calls > 0 && h("p.faint", null, `and ${number(said.more_calls)} more calls`),
  );
}

/**
 * Each has its height before it has loaded, so that nothing moves under a reader.
 * @param {number} count @param {{ session: string, id: string, position: number }} source
 * @param {AbortSignal} signal @param {(message: string) => void} complain
 */
function pictures(count, source, signal, complain) {
  const frames = Array.from({ length: count }, (_, image) => {
    const picture = h("img", { alt: `Image ${image + 1} of ${count}` });
    const click = () => frame.setAttribute("aria-pressed", `${frame.classList.toggle("large")}`);
    const frame = h("button.picture.all", { click, "aria-pressed": false }, picture);
    const load = async () => {
      sight.disconnect();
      try {
        const { media_type, data } = await ask("page.image", { ...source, image }, signal);
        picture.setAttribute("src", `data:${media_type};base64,${data}`);
      } catch (error) {
        if (!signal.aborted) complain(messageOf(error));
      }
    };
    // A transcript may have hundreds, of megabytes each.
    const sight = new IntersectionObserver((seen) => {
      if (seen.some((each) => each.isIntersecting)) load();
    });
    sight.observe(frame);
    return frame;
  });
  return h("div.pictures", null, frames);
}

/** @param {Feed.ReadPassage} passage @param {AbortSignal} signal */
async function whole(passage, signal) {
  let text = "";
  /** @type {number | null} */
  let offset = 0;
  while (offset !== null) {
    /** @type {Feed.TextPiece} */
    const piece = await ask("page.passage", { ...passage, offset }, signal);
    [text, offset] = [text + piece.text, piece.next];
  }
  return text;
}

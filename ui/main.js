// Connects, and brings what is on screen up to date whenever the store moves.

import { app, coalesced, linkTo, preferences, recall } from "./app.js";
import { byId, h, patch } from "./dom.js";
import { drawExplorer } from "./explorer.js";
import { ask, NOT_CONNECTED, sleep, stayConnected } from "./feed.js";
import { withdrawRefusals } from "./outcome.js";
import { icon, tickClocks } from "./parts.js";
import { Workspace } from "./workspace.js";

/** @type {Record<string, string>} */
const LINK_WORDS = { live: "Live", silent: "Not answering" };
const narrow = matchMedia("(max-width: 760px)");
const refreshExplorer = coalesced(() => drawExplorer(byId("explorer")));
const refreshQueue = coalesced(async () => {
  if (document.hidden) return;
  const queue = await ask("page.queue", {});
  if (queue) (await import("./queue.js")).drawQueue(byId("queue"), queue);
  byId("queue").hidden = !queue;
});
/** @type {Workspace | undefined} */
let workspace;
let following = new AbortController();

function inAddress(/** @type {string} */ name) {
  return new URLSearchParams(location.hash.slice(1)).get(name);
}

/** @param {import("./feed.js").State} state */
function showState(state) {
  const run = h("code", null, "callboard ui");
  document.body.dataset.state = state === "silent" ? "lost" : state;
  patch(byId("link"), LINK_WORDS[state] ?? "Not connected");
  following.abort();
  if (state === "live") {
    patch(byId("notice"));
    withdrawRefusals(NOT_CONNECTED);
    following = new AbortController();
    follow(following.signal);
    // One lasting request, since the browser delays a busy or hidden tab's next tick.
    ask("page.attend", {}, following.signal).catch(() => {});
  } else if (state === "silent") {
    const why = " Its process may be stopped or very busy. What is shown may be out of date.";
    patch(byId("notice"), h("p", null, h("strong", null, "The runtime is not answering."), why));
  } else if (state === "lost") {
    const stale = workspace ? " What is shown may be out of date." : "";
    const help = [" Trying again; if the runtime has stopped, run ", run, " to bring it back."];
    patch(byId("notice"), h("p", null, h("strong", null, "Connection lost."), stale, help));
  } else {
    byId("top").hidden = byId("body").hidden = byId("queue").hidden = true;
    const wrong = "This link's token is not the one for the runtime on this port.";
    patch(
      byId("notice"),
      h("h1", null, "Callboard needs the right link"),
      h("p", null, inAddress("token") ? wrong : "This address has no token."),
      h(
        "p",
        null,
        "Run ",
        run,
        " in your project, or open ",
        h("code", null, "rt.url"),
        " from your program.",
      ),
    );
  }
}

/** @param {AbortSignal} signal */
async function follow(signal) {
  /** @type {number | null} */
  let after = null;
  while (!signal.aborted) {
    /** @type {Feed.Tick | null} */
    const tick = await ask("page.tick", { after }, signal).catch(() => null);
    if (tick) {
      const written =
        after === null || JSON.stringify(tick.plans) !== JSON.stringify(app.tick.plans);
      after = tick.seq;
      app.tick = tick;
      app.skew = tick.now - Date.now() / 1000;
      document.documentElement.dataset.theme = preferences().theme;
      byId("top").hidden = byId("body").hidden = false;
      workspace ??= start();
      app.refresh();
      if (written) refreshQueue();
    }
    await sleep(tick ? 200 : 1000);
  }
}

function lastSeen() {
  const seen = recall("seen");
  return Number.isInteger(seen) && seen >= 0 && seen <= app.tick.seq ? seen : null;
}

function start() {
  app.visited = lastSeen();
  const panes = new Workspace(byId("panes"));
  app.refresh = () => {
    if (document.hidden) return;
    refreshExplorer();
    panes.refresh();
  };
  app.open = (address, aside = false) => {
    panes.open(address, aside && !narrow.matches);
    if (narrow.matches) showExplorer(false);
  };
  const store = app.tick.store ?? "in memory";
  byId("store").textContent = store.split("/").slice(-2).join("/");
  byId("store").title = store;
  byId("menu").append(icon("menu"));
  for (const link of document.querySelectorAll("#top a")) {
    link.setAttribute("href", linkTo(link.getAttribute("data-open") ?? ""));
  }
  showExplorer(!narrow.matches);
  panes.restore(inAddress("view"));
  listen(panes);
  return panes;
}

/** @param {boolean} [shown] */
function showExplorer(shown = Boolean(byId("explorer").hidden)) {
  byId("explorer").hidden = !shown;
  byId("menu").setAttribute("aria-expanded", String(shown));
}

/** @param {Workspace} panes */
function listen(panes) {
  const search = /** @type {HTMLInputElement} */ (byId("find").firstElementChild);
  /** @type {Record<string, () => void>} */
  const keys = {
    "/": () => search.select(),
    o: () => app.open("overview"),
    e: showExplorer,
    ...panes.keys,
  };
  addEventListener("keydown", (event) => {
    const typing =
      event.target instanceof Element &&
      event.target.matches("[type=search], [type=text], select, textarea");
    if (event.key === "Escape" && typing) /** @type {HTMLElement} */ (event.target).blur();
    if (typing || event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(keys, event.key))
      return;
    event.preventDefault();
    keys[event.key]();
  });
  addEventListener("click", (event) => {
    const address = /** @type {Element} */ (event.target)
      .closest("[data-open]")
      ?.getAttribute("data-open");
    if (!address || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    app.open(address, event.shiftKey);
  });
  byId("find").addEventListener("submit", (event) => {
    event.preventDefault();
    if (search.value.trim()) app.open(`search:${search.value.trim()}`);
  });
  byId("menu").addEventListener("click", () => showExplorer());
  narrow.addEventListener("change", () => showExplorer(!narrow.matches));
  document.addEventListener("visibilitychange", () => {
    app.visited ??= lastSeen(); // Coming back to a tab is a visit too.
    app.refresh();
    refreshQueue();
  });
  // A task's files can change with no event.
  addEventListener("focus", () => app.refresh());
  addEventListener("focus", refreshQueue);
  setInterval(refreshQueue, 30_000);
  setInterval(tickClocks, 1000);
  // Silence and timelines grow with no event to say so.
  setInterval(() => app.tick.running && app.refresh(), 3000);
  // Nor is there one when a lock expires, a schedule falls overdue, or an agent's process goes.
  setInterval(() => app.refresh(), 15_000);
}

const token = inAddress("token");
addEventListener("hashchange", () => {
  if (inAddress("token") !== token) location.reload();
  else app.open(inAddress("view") ?? "overview");
});
if (token) stayConnected(token, showState);
else showState("refused");

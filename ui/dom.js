// Elements are only ever built, never parsed from a string, so users' text stays text.

/** @typedef {Node | string | number | false | null | undefined} Part */
/** @typedef {Part | (Part | (Part | Part[])[])[]} Content */
/** @typedef {Record<string, string | number | boolean | null | undefined | ((event: any) => unknown)>} Props */

const SVG = new Set(["svg", "path"]);
/** @type {WeakMap<Node, Record<string, (event: Event) => unknown>>} */
const handlers = new WeakMap();

/**
 * `h("a.link", { href }, "text")`. A function among the props handles that event.
 * @param {string} name @param {Props | null} [props] @param {Content[]} content
 * @returns {HTMLElement}
 */
export function h(name, props, ...content) {
  const [tag, ...classes] = name.split(".");
  const element = /** @type {HTMLElement} */ (
    SVG.has(tag)
      ? document.createElementNS("http://www.w3.org/2000/svg", tag)
      : document.createElement(tag)
  );
  if (tag === "button") element.setAttribute("type", "button");
  /** @type {Record<string, (event: Event) => unknown>} */
  const events = {};
  for (const [key, value] of Object.entries(props ?? {})) {
    if (typeof value === "function") events[key] = value;
    else if (key === "class") classes.push(...(value ? String(value).split(" ") : []));
    else if (value === true) element.setAttribute(key, key.startsWith("aria-") ? "true" : "");
    else if (value === false && key.startsWith("aria-")) element.setAttribute(key, "false");
    else if (value != null && value !== false) set(element, key, String(value));
  }
  if (classes.length) element.setAttribute("class", classes.join(" "));
  listen(element, events);
  for (const node of nodes(content)) element.append(node);
  return element;
}

/**
 * Make `parent` hold `content`, changing only what differs, so that focus, selection and scroll
 * survive. An element with a `data-key` is matched by it.
 * @param {Element} parent @param {Content[]} content
 */
export function patch(parent, ...content) {
  const wanted = nodes(content);
  const focused = document.activeElement;
  const hadFocus = parent.contains(focused) && parent.closest(".view");
  const keyed = new Map([...parent.childNodes].map((node) => [keyOf(node), node]));
  const keys = new Set(wanted.map(keyOf));
  for (const [key, node] of keyed) if (key && !keys.has(key)) node.remove();
  let at = parent.firstChild;
  for (const next of wanted) {
    const key = keyOf(next);
    const old = key ? keyed.get(key) : at && !keyOf(at) ? at : null;
    const node = old?.nodeName === next.nodeName ? update(old, next) : next;
    if (node === at) at = at.nextSibling;
    else parent.insertBefore(node, at);
  }
  while (at) {
    const stale = at;
    at = at.nextSibling;
    stale.remove();
  }
  if (hadFocus && document.activeElement === document.body) refocus(parent, focused);
}

/**
 * If a control has gone, the focus stays where it stood. It does not pass to the one that has come
 * in its place, which the next key would press unread.
 * @param {Element} parent @param {Element | null} focused
 */
function refocus(parent, focused) {
  const heir = /** @type {HTMLElement} */ (focused?.isConnected ? focused : parent);
  if (heir === parent && !heir.hasAttribute("tabindex")) heir.tabIndex = -1;
  heir.focus({ preventScroll: true });
}

/** @param {Node} old @param {Node} next */
function update(old, next) {
  if (!(old instanceof Element && next instanceof Element)) {
    if (old.nodeValue !== next.nodeValue) old.nodeValue = next.nodeValue;
    return old;
  }
  const kept = old === document.activeElement && "tabindex";
  for (const { name } of [...old.attributes])
    if (!next.hasAttribute(name) && name !== kept) old.removeAttribute(name);
  for (const { name, value } of next.attributes)
    if (old.getAttribute(name) !== value) set(old, name, value);
  if (old instanceof HTMLInputElement) old.checked = next.hasAttribute("checked");
  if (old instanceof HTMLOptionElement) old.selected = next.hasAttribute("selected");
  listen(old, handlers.get(next) ?? {});
  patch(old, [...next.childNodes]);
  return old;
}

/** @param {Element} element @param {string} name @param {string} value */
function set(element, name, value) {
  // The content security policy refuses a style attribute, but allows the same through the CSSOM.
  if (name === "style") /** @type {HTMLElement} */ (element).style.cssText = value;
  else element.setAttribute(name, value);
}

/** @param {Element} element @param {Record<string, (event: Event) => unknown>} events */
function listen(element, events) {
  handlers.set(element, events);
  for (const type of Object.keys(events)) element.addEventListener(type, dispatch);
}

/** @param {Event} event */
function dispatch(event) {
  handlers.get(/** @type {Node} */ (event.currentTarget))?.[event.type]?.(event);
}

/** @param {Node} node */
function keyOf(node) {
  return node instanceof Element ? node.getAttribute("data-key") : null;
}

/** @param {Content[]} content @returns {Node[]} */
function nodes(content) {
  return content
    .flat(3)
    .filter((part) => part != null && part !== false && part !== "")
    .map((part) => (part instanceof Node ? part : document.createTextNode(String(part))));
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

// Building and updating the page. A string is only ever text or an attribute's value, never markup.

export const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** An id, kept from turning its neighbours round if it is written right to left. */
export const named = (id) => html("bdi", {}, id);

export const quiet = (...children) => html("p", { class: "quiet" }, children);

export const empty = (title, ...advice) => html("div", { class: "empty" }, html("p", {}, title), quiet(advice));

export const headings = (...titles) =>
  html(
    "thead",
    {},
    html(
      "tr",
      {},
      titles.map((title) => html("th", { scope: "col" }, title)),
    ),
  );

/** A share, drawn beside its number, with a tick at `mark`. */
export const bar = (share, mark) =>
  svg(
    "svg",
    { class: "bar", "aria-hidden": "true" },
    svg("rect", { class: "track", y: 4, width: "100%", height: 8, rx: 4 }),
    svg("rect", { y: 4, width: `${100 * share}%`, height: 8, rx: 4 }),
    mark !== undefined && svg("rect", { class: "tick", x: `${100 * mark}%`, width: 3, height: 16 }),
  );

/** Calls `act` with the `data-NAME` of whatever was clicked. Listeners on drawn elements would not survive `draw`. */
export function onClick(parent, name, act) {
  parent.addEventListener("click", ({ target }) => {
    const source = target.closest(`[data-${name}]`);
    if (source) act(source.dataset[name]);
  });
}

/**
 * Makes `parent` hold these children, changing only what differs, so that a live update disturbs no focus, scrolling
 * or tap. An element with a `data-key` stays the same element when its list is reordered.
 */
export function draw(parent, ...children) {
  const focused = document.activeElement;
  const had = parent.contains(focused);
  patchChildren(parent, nodes(children));
  if (had && document.activeElement !== focused) {
    (focused.isConnected ? focused : parent.closest("[tabindex]"))?.focus({ preventScroll: true });
  }
}

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (isWanted(value)) element.setAttribute(name, value);
  }
  element.append(...nodes(children));
  return element;
}

const isWanted = (value) => value !== false && value !== null && value !== undefined;

const nodes = (children) =>
  children
    .flat(Infinity)
    .filter(isWanted)
    .map((child) => (child instanceof Node ? child : new Text(child)));

function patchChildren(parent, wanted) {
  const old = [...parent.childNodes];
  const keyed = new Map(old.map((node) => [node.dataset?.key, node]));
  const unkeyed = old.filter((node) => node.dataset?.key === undefined);
  const next = wanted.map((node) => {
    const match = node.dataset?.key === undefined ? unkeyed.shift() : keyed.get(node.dataset.key);
    return match?.nodeName === node.nodeName ? patch(match, node) : node;
  });
  const kept = new Set(next);
  for (const node of old) if (!kept.has(node)) node.remove();
  let place = parent.firstChild;
  for (const node of next) {
    if (node === place) place = place.nextSibling;
    else parent.insertBefore(node, place);
  }
}

function patch(old, wanted) {
  if (old.isEqualNode(wanted)) return old;
  if (old instanceof Text) {
    old.data = wanted.data;
    return old;
  }
  for (const name of old.getAttributeNames()) if (!wanted.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of wanted.attributes) old.setAttribute(name, value);
  patchChildren(old, [...wanted.childNodes]);
  return old;
}

// Builds elements. Text only ever becomes text nodes, so nothing that a user wrote can be markup.

/** `h("a.link.quiet", {href}, "text", child)`. Attributes that start with `on` are listeners. */
export function h(selector, ...content) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  const attributes = content[0]?.constructor === Object ? content.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(element.style, value);
    else if (isShown(value)) element.setAttribute(name, value);
  }
  return fill(element, content);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(isShown));
  return element;
}

const isShown = (value) => value !== null && value !== undefined && value !== false && value !== "";
const drawn = new WeakMap();

/** Draws again only if the data has changed, and keeps the keyboard's focus where it was. */
export function draw(element, data, render) {
  const state = JSON.stringify(data);
  if (drawn.get(element) === state) return;
  drawn.set(element, state);
  const focused = element.contains(document.activeElement) && document.activeElement.dataset.key;
  fill(element, render(data));
  if (focused) element.querySelector(`[data-key="${CSS.escape(focused)}"]`)?.focus({ preventScroll: true });
}

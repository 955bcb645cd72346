// Build pages from elements and text. No string is ever parsed as HTML.

/** @typedef {Node | string | number | null | undefined | false} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, any>} properties Those named with a dash, and `role`, are attributes.
 * @param {(Child | Child[])[]} children
 */
export function h(tag, properties = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(properties)) {
    if (name === "role" || name.includes("-")) element.setAttribute(name, value);
    else Object.assign(element, { [name]: value });
  }
  fill(element, ...children);
  return element;
}

/** @param {Element} element @param {(Child | Child[])[]} children */
export function fill(element, ...children) {
  const shown = children.flat().filter((child) => child || child === 0);
  element.replaceChildren(...shown.map((child) => (child instanceof Node ? child : String(child))));
}

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {string} label @param {() => unknown} onclick */
export const button = (label, onclick, className = "") =>
  h("button", { type: "button", className, onclick }, label);

/** A message of the server's, with what it puts in backticks as code. @param {string} text */
export const sentence = (text) =>
  text.split("`").map((part, index) => (index % 2 ? h("code", {}, part) : part));

/** @param {number} value */
export const number = (value) => value.toLocaleString("en");

/** @param {number} count @param {string} noun */
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

/** @param {number} seconds */
export function duration(seconds) {
  if (seconds < 90) return `${Math.round(seconds)} s`;
  return seconds < 5400 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

/** @param {number} time Unix time. */
export const date = (time) =>
  new Date(time * 1000).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

/** Show a dialog until it is closed. @param {string} title @param {(Child | Child[])[]} children */
export function dialog(title, ...children) {
  const element = h("dialog", { className: "ours", "aria-label": title, onclose: () => element.remove() });
  const close = h(
    "button",
    { className: "plain", "aria-label": "Close", onclick: () => element.close() },
    "✕",
  );
  fill(element, h("header", { className: "row" }, h("h2", {}, title), close), ...children);
  document.body.append(element);
  element.showModal();
  return element;
}

/** A box whose text is selected by a click. @param {string} value @param {string} label */
export function copyable(value, label) {
  const input = h("input", { value, readOnly: true, "aria-label": label, onfocus: () => input.select() });
  const action = button("Copy", async () => {
    input.select();
    action.textContent = (await copy(value)) ? "Copied" : "Press Ctrl+C";
  });
  return h("div", { className: "row copyable" }, input, action);
}

/** Browsers lend the clipboard only to pages on loopback or under TLS. @param {string} text */
export async function copy(text) {
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch {
    return false;
  }
}

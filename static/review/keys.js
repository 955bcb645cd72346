// Turn keys into actions, ahead of the client, which keeps every key that is not ours.

import { setup } from "../api.js";

/** @typedef {{press: () => unknown, release?: () => unknown, repeats?: boolean}} Action */

const NOT_FOR_TYPING = ["button", "checkbox", "color", "radio", "range"];

/** @param {EventTarget | null} target */
function isTyping(target) {
  if (target instanceof HTMLInputElement) return !NOT_FOR_TYPING.includes(target.type);
  return target instanceof HTMLElement && (target.isContentEditable || target.matches("textarea, select"));
}

/** @param {KeyboardEvent} event @returns {string | undefined} The key as the settings name it. */
function nameOf(event) {
  if (event.ctrlKey || event.altKey || event.metaKey || event.isComposing || !event.key) return undefined;
  if (event.key.length > 1) return event.shiftKey ? undefined : event.key;
  const lower = event.key.toLowerCase();
  // Shift with a letter picks one of the client's tools. Caps Lock changes nothing.
  if (event.shiftKey && lower !== event.key.toUpperCase()) return undefined;
  return lower === " " ? "Space" : lower;
}

/** @param {string} action */
export const keyOf = (action) => /** @type {string} */ (setup.keys[action]);

/** @param {Record<string, Action>} actions */
export function bindKeys(actions) {
  const byKey = new Map(Object.entries(actions).map(([name, action]) => [keyOf(name), action]));
  /** @type {Map<string, Action>} */
  const held = new Map();

  /** @param {string} code */
  function release(code) {
    held.get(code)?.release?.();
    held.delete(code);
  }

  addEventListener(
    "keydown",
    (event) => {
      const action = byKey.get(nameOf(event) ?? "");
      if (!action || isTyping(event.target)) return;
      const dialog = document.querySelector("dialog");
      if (dialog && action !== actions.help) return;
      event.preventDefault();
      event.stopImmediatePropagation();
      if (event.repeat && !action.repeats) return;
      held.set(event.code, action);
      if (dialog) dialog.close();
      else action.press();
    },
    true,
  );
  addEventListener("keyup", (event) => release(event.code), true);
  addEventListener("blur", () => [...held.keys()].forEach(release));
}

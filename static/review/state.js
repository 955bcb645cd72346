// Fit a viewer state from a link to this page: its address, its task, and the present detections.

import { ROOT, setup } from "../api.js";

const OUR_SOURCE = new RegExp(
  `https?://[^"|]*?/data/${setup.brain.replaceAll(".", "\\.")}/(?=volumes/|markers/|regions/|structures/)`,
  "g",
);

/** A colleague may reach the server through another tunnel. @param {any} state */
export function rebased(state) {
  const here = new URL(`data/${setup.brain}/`, ROOT).href;
  return JSON.parse(JSON.stringify(state).replace(OUR_SOURCE, () => here));
}

/** @param {any} layer @returns {string | undefined} Which of our point layers it is, whatever it is now called. */
export function roleOf(layer) {
  return JSON.stringify(layer.source ?? "").match(/\/data\/[^"]+\/markers\/[^/"]+\/([a-z]+)/)?.[1];
}

/**
 * Keep the linked view and its contrast, but take the point layers that this page should have:
 * the link may be older than the detector, or lead into a blind task.
 * @param {any} linked
 */
export function fitted(linked) {
  const fresh = rebased(setup.state);
  if (!Array.isArray(linked?.layers)) return fresh;
  const state = rebased(linked);
  /** @type {any[]} */
  const layers = state.layers;
  const points = fresh.layers.filter(roleOf).map((/** @type {any} */ layer) => ({
    ...layer,
    ...layers.filter((old) => roleOf(old) === roleOf(layer)).map((old) => ({ visible: true, ...old }))[0],
    source: layer.source,
  }));
  const others = layers.filter(
    (layer) => !roleOf(layer) && !(setup.task?.blind && layer.type === "annotation"),
  );
  return { ...state, layers: [...others, ...points], selection: undefined };
}

// The one module that drives the Neuroglancer client. It uses internal interfaces of the pinned version.
// Places are in pixels, with the centre of the first at 0, and sections by their numbers.

import { setup } from "../api.js";
import { roleOf } from "./state.js";

/** @typedef {{section: number, x: number, y: number}} Place */
/** @typedef {Place & {radius_px: number, role: string}} Candidate */

/** @type {any} */
const viewer = /** @type {any} */ (window).viewer;
const PREFETCH_VIEWS = 4;
/** The client's zoom counts in the finest of a voxel's edges. */
const ZOOM_UNIT = setup.voxel_size_um[0] / Math.min(...setup.voxel_size_um);

export const started = Boolean(viewer);
export const state = () => viewer.state.toJSON();
export const focus = () => viewer.element.focus({ preventScroll: true });

/** @returns {any} The panel that shows sections face on. */
function panel() {
  return [...viewer.display.panels].find((one) => {
    const normal = one.visible && one.sliceView?.projectionParameters.value.viewportNormalInGlobalCoordinates;
    return normal && Math.abs(normal[2]) > 0.999;
  });
}

/** @returns {HTMLElement | undefined} */
export const surface = () => panel()?.element;

/** @returns {any[]} */
const layers = () => viewer.layerManager.managedLayers;
/** @param {any} layer */
const role = (layer) => roleOf({ source: layer.layer?.dataSources[0]?.spec.url });
const images = () => layers().filter((layer) => layer.layer?.type === "image");
const pointLayers = () => layers().filter(role);
/** @param {any} layer @returns {any} */
const annotations = (layer) => layer.layer?.annotationStates.states[0]?.source;

/** @param {Place} place */
const toPosition = ({ section, x, y }) => Float32Array.of(x + 0.5, y + 0.5, section + 0.5);

/** @returns {Place} */
export function centre() {
  const [x, y, z] = viewer.position.value;
  return { section: Math.floor(z), x: x - 0.5, y: y - 0.5 };
}

/** @param {Place} place */
export function moveTo(place) {
  viewer.position.value = toPosition(place);
}

/** Pixels of the section for each pixel of the screen. */
export const zoom = () => viewer.crossSectionScale.value / ZOOM_UNIT;

/** @param {number} value */
export function setZoom(value) {
  viewer.crossSectionScale.value = value * ZOOM_UNIT;
}

/** The zoom at which an area of this size just fits. @param {number} width @param {number} height */
export function zoomToFit(width, height) {
  const element = surface();
  return Math.max(width / (element?.clientWidth || 1000), height / (element?.clientHeight || 700));
}

/** @returns {{toScreen: (x: number, y: number) => number[], toPlace: (left: number, top: number) => Place} | undefined} */
export function projection() {
  const view = panel()?.sliceView.projectionParameters.value;
  if (!view?.logicalWidth) return undefined;
  const { viewMatrix: m, invViewMatrix: inverse, logicalWidth: width, logicalHeight: height } = view;
  const { section } = centre();
  return {
    toScreen: (x, y) =>
      [width, height].map(
        (size, i) =>
          size / 2 + m[i] * (x + 0.5) + m[4 + i] * (y + 0.5) + m[8 + i] * (section + 0.5) + m[12 + i],
      ),
    toPlace(left, top) {
      const [x, y] = [0, 1].map(
        (i) => inverse[i] * (left - width / 2) + inverse[4 + i] * (top - height / 2) + inverse[12 + i] - 0.5,
      );
      return { section, x, y };
    },
  };
}

/** @param {Place} place */
export function isOnScreen(place) {
  const [left, top] = projection()?.toScreen(place.x, place.y) ?? [-1, -1];
  const element = surface();
  const within =
    element && left >= 0 && top >= 0 && left <= element.clientWidth && top <= element.clientHeight;
  return Boolean(within) && place.section === centre().section;
}

/** Whether every chunk of every shown channel has arrived. With `markers`, those of the point layers too. */
export function isLoaded({ markers = false } = {}) {
  viewer.chunkQueueManager.flushPendingChunkUpdates();
  const shown = images().filter((layer) => layer.visible);
  const view = panel();
  if (!view || !shown.length || !shown.every((layer) => layer.isReady() && layer.layer.renderLayers.length))
    return false;
  view.ensureBoundsUpdated();
  return (
    view.sliceView.isReady() &&
    view.sliceView.visibleLayers.size >= shown.length &&
    (!markers || viewer.isReady())
  );
}

/** @param {() => void} listener Called after each frame. */
export const onDrawn = (listener) => viewer.display.updateFinished.add(listener);
/** @param {() => void} listener */
export const onMoved = (listener) => viewer.navigationState.changed.add(listener);
export const redraw = () => viewer.display.scheduleRedraw();

/** @type {any[]} */
const lookouts = [];

/**
 * Load what the view would show at each of these places. The client's own way builds a whole
 * viewer for each. A bare slice view with a position of its own asks for the same chunks.
 * @param {Place[]} places
 */
export function prefetch(places) {
  const main = panel()?.sliceView;
  if (!main) return;
  for (const [index, place] of places.slice(0, PREFETCH_VIEWS).entries()) {
    lookouts[index] ??= lookout(main, -1 - index);
    lookouts[index].projectionParameters.setViewport(main.projectionParameters.renderViewport);
    lookouts[index].navigationState.position.value = toPosition(place);
  }
}

/** The client redraws for every chunk that arrives. Once the picture is whole, those are prefetched ones. */
export function spareRedraws() {
  const { display, chunkQueueManager: queue } = viewer;
  const apply = queue.applyChunkUpdate.bind(queue);
  let whole = false;
  display.updateStarted.add(() => (whole = false));
  display.updateFinished.add(() => (whole = display.isReady()));
  queue.applyChunkUpdate = (/** @type {any} */ update) => {
    // The chunks of point layers are the immediate ones.
    const prefetched =
      whole && update.id !== undefined && !queue.rpc.get(update.source)?.immediateChunkUpdates;
    return apply(update) && !prefetched;
  };
}

/** The layer bar would put a region's id before its name, and show 0 outside every region. */
export function hideRegionIds() {
  const values = viewer.layerSelectedValues;
  const get = values.get.bind(values);
  values.get = (/** @type {any} */ layer) => {
    const state = get(layer);
    if (!state || !layer.dataSources[0]?.spec.url.includes("/regions/")) return state;
    const { value } = state;
    if (!value?.label) return { ...state, value: undefined };
    value.toString = () => value.label;
    return state;
  };
}

/** @param {any} main @param {number} priority */
function lookout(main, priority) {
  const { pose, zoomFactor, depthRange } = viewer.navigationState;
  const position = new viewer.position.constructor(viewer.coordinateSpace);
  const ownPose = new pose.constructor(
    position,
    pose.displayDimensionRenderInfo.addRef(),
    pose.orientation.addRef(),
  );
  const navigation = new viewer.navigationState.constructor(
    ownPose,
    zoomFactor.addRef(),
    depthRange.addRef(),
  );
  const view = new main.constructor(viewer.chunkManager, viewer.layerManager, navigation, viewer.wireFrame);
  view.visibility.add(new viewer.visibility.constructor(priority));
  return view;
}

/** @returns {string[]} The channels, the marker's first. */
export const channels = () => images().map((layer) => layer.name);

/** @returns {string | undefined} */
export function channelAlone() {
  const shown = images().filter((layer) => layer.visible);
  return shown.length === 1 && greySwitch(shown[0])?.value ? shown[0].name : undefined;
}

/** @param {any} layer */
const greySwitch = (layer) => layer.layer.shaderControlState.state.get("grey")?.trackable;

/** Show one channel in grey, or with no name all in their colours. @param {string} [name] */
export function showAlone(name) {
  for (const layer of images()) {
    layer.setVisible(!name || layer.name === name);
    if (greySwitch(layer)) greySwitch(layer).value = layer.name === name;
  }
}

/** @returns {string[]} The roles of the point layers that are shown. */
export const shownMarkers = () => pointLayers().flatMap((layer) => (layer.visible && role(layer)) || []);

/** @param {string[]} roles */
export function showMarkers(roles) {
  for (const layer of pointLayers()) layer.setVisible(roles.includes(role(layer) ?? ""));
}

/** @param {string} name */
export function reloadLayer(name) {
  const source = annotations(pointLayers().find((layer) => role(layer) === name) ?? {});
  for (const level of source?.spatiallyIndexedSources ?? []) level.invalidateCache();
}

/** Show a layer from a source, or with none hide it. @param {string} name @param {string | false} [url] */
export function showLayer(name, url) {
  const layer = viewer.layerManager.getLayerByName(name);
  const source = layer?.layer.dataSources[0];
  if (url && source && source.spec.url !== url) source.spec = { ...source.spec, url };
  layer?.setVisible(Boolean(url));
}

/** Point the layers of detections at another result. @param {string} before @param {string} now */
export function switchDetections(before, now) {
  for (const layer of pointLayers()) {
    const source = layer.layer.dataSources[0];
    if (source.spec.url.includes(before))
      source.spec = { ...source.spec, url: source.spec.url.replace(before, now) };
  }
}

/**
 * Find the shown candidate whose ring holds a place, in the very data that are drawn.
 * @param {Place} place @returns {Candidate | undefined}
 */
export function candidateAt({ section, x, y }) {
  let [nearest, best] = [Infinity, /** @type {Candidate | undefined} */ (undefined)];
  const slack = 4 * zoom();
  for (const layer of pointLayers().filter((one) => one.visible && role(one) !== "labels")) {
    const source = annotations(layer);
    /** @type {string[]} */
    const names = (source?.properties.value ?? source?.properties ?? []).map(
      (/** @type {any} */ one) => one.identifier,
    );
    const [stride, radius] = [3 + names.length, 3 + names.indexOf("radius")];
    for (const level of source?.spatiallyIndexedSources ?? []) {
      for (const chunk of level.chunks.values()) {
        const bytes = chunk.data?.serializedAnnotations.data;
        if (!bytes?.length) continue;
        const values = new Float32Array(bytes.buffer, bytes.byteOffset, bytes.length / 4);
        for (let i = 0; i < values.length && Math.floor(values[2]) === section; i += stride) {
          const distance = Math.hypot(values[i] - 0.5 - x, values[i + 1] - 0.5 - y);
          if (distance >= nearest || distance > 1.5 * values[i + radius] + slack) continue;
          nearest = distance;
          best = {
            section,
            x: values[i] - 0.5,
            y: values[i + 1] - 0.5,
            radius_px: values[i + radius],
            role: role(layer) ?? "",
          };
        }
      }
    }
  }
  return best;
}

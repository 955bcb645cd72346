// Start the structures page, once the Neuroglancer client has.

import { setup } from "../api.js";
import { byId, fill, h } from "../dom.js";
import { fromLink } from "../review/before.js";
import { bindKeys } from "../review/keys.js";
import * as viewer from "../review/viewer.js";
import { StructuresPage } from "./page.js";
import { showPanel } from "./panel.js";

if (viewer.started) {
  const page = new StructuresPage();
  showPanel(page);
  if (!fromLink) viewer.setZoom(1.03 * viewer.zoomToFit(setup.size[0], setup.size[1]));
  bindKeys(page.actions);
  page.start(fromLink);
} else {
  fill(byId("panel"), h("p", { className: "note failed" }, "This page needs a browser with WebGL 2."));
}

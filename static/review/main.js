// Start the review, once the Neuroglancer client has.

import { setup } from "../api.js";
import { byId, fill, h } from "../dom.js";
import { KINDS } from "../kinds.js";
import { fromLink } from "./before.js";
import { browse } from "./browsing.js";
import { outlook } from "./clear.js";
import { judge } from "./judging.js";
import { bindKeys } from "./keys.js";
import { Page } from "./page.js";
import { keepCurrent } from "./pulse.js";
import { retraining } from "./retrain.js";
import { sweep } from "./sweeping.js";
import { learningCurve } from "./teaching.js";
import * as viewer from "./viewer.js";

if (viewer.started) {
  viewer.spareRedraws();
  viewer.hideRegionIds();
  const page = new Page();
  if (!setup.task) {
    if (!fromLink) viewer.setZoom(1.03 * viewer.zoomToFit(setup.size[0], setup.size[1]));
    browse(page);
    if (setup.versions.layers)
      page.panel.extras.append(retraining(page, setup.versions.generation ? "Retrain" : "Train"));
  } else if (KINDS[setup.task.kind].unit === "field") sweep(page);
  else judge(page);
  if (setup.task?.kind === "teach")
    page.panel.extras.append(learningCurve(), retraining(page, "Train the detector"));
  if (["quality", "unaided", "search"].includes(setup.task?.kind)) page.panel.extras.append(outlook(page));
  bindKeys(page.actions);
  keepCurrent(page);
} else {
  fill(
    byId("panel"),
    h("p", { className: "note failed" }, "Neuroglancer could not start: it needs a browser with WebGL 2."),
  );
}

// Tasks that show one candidate after another: quality control, unsure, disagreements and teach.

import { setup } from "../api.js";
import { fill, h } from "../dom.js";
import { Details, VERDICTS } from "./details.js";
import { TaskRun } from "./task.js";
import * as viewer from "./viewer.js";

/** How many cell diameters fit across the view at first. After that the zoom is the annotator's. */
const DIAMETERS_SHOWN = 11;
/** The detector's opinion comes after the annotator's own first look. */
const LINGER_MS = 1200;

/** @param {import("./page.js").Page} page */
export function judge(page) {
  const said = h("p", { id: "said", className: "quiet" });
  const details = setup.task.blind
    ? undefined
    : new Details(setup.task.kind === "disagreements" ? 0 : LINGER_MS);
  const run = new TaskRun(page, {
    ahead: 8,
    finishes: (kind) => kind in VERDICTS,
    centreOf: (item) => item,
    zoomFor(_, first) {
      const edge = 2 * setup.cell_radius_px * DIAMETERS_SHOWN;
      if (first) viewer.setZoom(viewer.zoomToFit(edge, edge));
    },
    changed() {
      const answer = run.current?.answers.at(-1);
      fill(
        said,
        run.current && `Section ${run.current.section}`,
        answer && ` · you said: ${VERDICTS[answer.kind]}`,
      );
      details?.show(run.current);
    },
  });

  for (const [action, kind] of [
    ["confirm", "cell"],
    ["dispute", "not-cell"],
    ["cant_tell", "cant-tell"],
  ]) {
    page.actions[action] = {
      press() {
        if (!run.current) return;
        if (!viewer.isOnScreen(run.current)) {
          run.recentre();
          page.tell("The candidate was out of view, so nothing was recorded. Here it is again.");
        } else if (page.isSeen()) run.answer(kind);
      },
    };
  }
  page.overlay.painters.push((overlay) => run.current && overlay.reticle(run.current));
  page.panel.show({
    above: [run.element, h("h3", {}, "Is this a marked cell?"), said],
    main: [
      ["confirm", "Cell"],
      ["dispute", "Not a cell"],
      ["cant_tell", "Can’t tell"],
    ],
    below: [details?.element],
  });
}

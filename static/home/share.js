// Make and end the read-only links of a brain.

import { ROOT, messageOf, post } from "../api.js";
import { button, copyable, counted, date, dialog, fill, h } from "../dom.js";

/** @param {any} brain @param {string} marker @param {import("./brain.js").Act} act */
export function share(brain, marker, act) {
  const path = `api/brains/${brain.name}/read-only`;
  const days = h("input", { type: "number", value: 7, min: 1, max: 365, required: true });
  const result = h("div", { className: "stack" });

  /** @param {SubmitEvent} event */
  async function make(event) {
    event.preventDefault();
    try {
      const { link, state } = await post(path, { address: ROOT.href, marker, days: Number(days.value) });
      const sources = state.layers.flatMap((/** @type {any} */ layer) => [
        layer.name,
        copyable(layer.source, layer.name),
      ]);
      fill(
        result,
        `Opens in ${new URL(link).host}`,
        copyable(link, "Link"),
        h(
          "details",
          {},
          h("summary", { className: "quiet" }, "Each layer’s source, for any other client"),
          h("div", { className: "stack" }, sources),
        ),
      );
      await act(async () => {});
    } catch (error) {
      fill(result, h("p", { className: "note failed" }, messageOf(error)));
    }
  }

  const ends = brain.read_only.map((/** @type {any} */ link) => link.expires_at);
  const end = button("End them now", () => act(() => post(`${path}/end`).then(() => shown.close())));
  const shown = dialog(
    `Share ${brain.name}, read-only`,
    h(
      "p",
      { className: "quiet" },
      "Whoever has the link, and can reach this server, sees this brain’s images, detections and labels in any Neuroglancer. They see no names and can change nothing.",
    ),
    ends.length > 0 &&
      h(
        "div",
        { className: "note row" },
        `${counted(ends.length, "link")} open, the last until ${date(Math.max(...ends))}.`,
        end,
      ),
    h(
      "form",
      { onsubmit: make },
      h(
        "div",
        { className: "row" },
        h("label", {}, "It ends after ", days, " days"),
        h("button", { className: "primary" }, "Make a link"),
      ),
    ),
    result,
  );
}

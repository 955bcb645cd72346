// Show whether everything that was said is in the store.

import { button, counted, fill, h } from "./dom.js";

/** @param {import("./outbox.js").Outbox} outbox */
export function savingStatus(outbox) {
  const element = h("div", { id: "saving", role: "status" });

  function download() {
    const file = new Blob([JSON.stringify(outbox.refused, null, 1)], { type: "application/json" });
    h("a", { href: URL.createObjectURL(file), download: "refused-labels.json" }).click();
  }

  function show() {
    const { waiting, refused, problem } = outbox;
    const stuck = waiting.length > 0 && problem !== "";
    element.dataset.state = refused.length
      ? "refused"
      : stuck
        ? "waiting"
        : waiting.length
          ? "sending"
          : "saved";
    let text = waiting.length ? "Saving…" : "All saved";
    if (stuck)
      text = `${counted(waiting.length, "label")} not saved yet, and kept in this browser. ${problem}`;
    if (!refused.length) return fill(element, text);
    fill(
      element,
      `${counted(refused.length, "label")} refused. ${refused[0].refused} ${stuck ? text : ""}`,
      h(
        "div",
        { className: "row" },
        button("Retry", () => outbox.retryRefused()),
        button("Download", download),
        button("Discard", () => outbox.discardRefused()),
      ),
    );
  }

  outbox.addEventListener("change", show);
  show();
  return element;
}

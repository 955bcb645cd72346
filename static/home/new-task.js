// The form that creates a task.

import { UNHURRIED, address, messageOf, post, setup } from "../api.js";
import { dialog, fill, h, number, sentence } from "../dom.js";
import { KINDS } from "../kinds.js";

const NEED_DETECTOR = ["quality", "unsure", "search"];
const NUMBERS = ["positives", "unsure", "fields", "overlap", "seed"];

/** @param {string} label @param {string} name @param {Record<string, unknown>} properties */
const field = (label, name, properties) =>
  h(
    "label",
    { className: "stacked" },
    label,
    h("input", { name, type: "number", min: 0, required: true, ...properties }),
  );

/**
 * @param {any} brain @param {string[]} markers @param {string[]} annotators @param {import("./brain.js").Act} act
 * @param {string} [advised] The kind to offer first.
 */
export function newTask(brain, markers, annotators, act, advised) {
  const marker = h(
    "select",
    { name: "marker", onchange: showKinds },
    markers.map((name) => h("option", {}, name)),
  );
  const kinds = h("fieldset", { className: "kinds", "aria-label": "Kind of task", onchange: showOptions });
  const where = h(
    "select",
    { onchange: showOptions },
    h("option", { value: "random" }, "Random fields"),
    h("option", { value: "chosen" }, "Chosen sections"),
  );
  const options = h("div", { className: "options" });
  const problem = h("p", { className: "note failed", role: "alert" });
  const submit = h("button", { className: "primary" }, "Create");
  const people = annotators.map((name) =>
    h(
      "label",
      {},
      h("input", { type: "checkbox", name: "annotators", value: name, checked: name === setup.annotator }),
      name,
    ),
  );
  const form = h(
    "form",
    { onsubmit: create },
    h("label", { className: "stacked", hidden: markers.length < 2 }, "Marker", marker),
    kinds,
    options,
    h(
      "fieldset",
      { className: "people", "aria-label": "Annotators" },
      h("span", { className: "quiet" }, "For"),
      people,
    ),
    problem,
    h("div", { className: "buttons" }, submit),
  );

  function showKinds() {
    const { generation, counts } = brain.markers[marker.value];
    const detected = Object.keys(counts).length > 0;
    const usual = advised ?? (generation ? "quality" : detected ? "teach" : "unaided");
    const choices = Object.entries(KINDS).map(([kind, { title, purpose }]) => {
      const disabled = NEED_DETECTOR.includes(kind) ? !generation : kind !== "unaided" && !detected;
      const input = h("input", {
        type: "radio",
        name: "kind",
        value: kind,
        checked: kind === usual,
        disabled,
      });
      const lack = detected ? "Needs a detector." : "Needs candidates: run detect first.";
      return h(
        "label",
        {},
        input,
        h("strong", {}, title),
        h("p", { className: "quiet" }, disabled ? lack : purpose),
      );
    });
    fill(kinds, choices);
    where.value = generation ? "random" : "chosen";
    showOptions();
  }

  function showOptions() {
    const kind = String(new FormData(form).get("kind"));
    const { counts } = brain.markers[marker.value];
    const seed = field("Seed", "seed", { required: false, placeholder: "any" });
    const overlap = field(`People for each ${KINDS[kind].unit}`, "overlap", { value: 1, min: 1, max: 100 });
    const range = `${brain.sections[0]}-${brain.sections.at(-1)}`;
    const sweep = [
      h("label", { className: "stacked" }, "Where", where),
      where.value === "random"
        ? field("Fields", "fields", { required: false, placeholder: "5 sections’ worth", min: 6 })
        : field("Sections", "sections", { type: "text", placeholder: `such as ${range}` }),
      overlap,
      where.value === "random" && seed,
    ];
    const quality = () => [
      field(`Positives, of ${number(counts.positive)}`, "positives", { value: 250 }),
      field(`Unsure, of ${number(counts.unsure)}`, "unsure", { value: 250 }),
      seed,
    ];
    fill(
      options,
      kind === "quality" ? quality() : kind === "unsure" ? overlap : KINDS[kind].unit === "field" && sweep,
    );
    fill(problem);
  }

  /** @param {SubmitEvent} event */
  async function create(event) {
    event.preventDefault();
    const values = new FormData(form);
    const given = [...values]
      .filter(([, value]) => value !== "")
      .map(([name, value]) => [name, NUMBERS.includes(name) ? Number(value) : value]);
    const request = {
      ...Object.fromEntries(given),
      brain: brain.name,
      annotators: values.getAll("annotators"),
    };
    Object.assign(submit, { disabled: true, textContent: "Drawing…" });
    try {
      const { uid } = await post("api/tasks", request, UNHURRIED);
      await act(async () => shown.close());
      if (request.annotators.includes(setup.annotator))
        location.assign(address(`v/${brain.name}`, { task: uid }));
    } catch (error) {
      fill(problem, sentence(messageOf(error)));
      Object.assign(submit, { disabled: false, textContent: "Create" });
    }
  }

  showKinds();
  const shown = dialog(`A new task in ${brain.name}`, form);
  shown.id = "new-task";
  submit.focus();
}

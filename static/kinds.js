// What each kind of task is called, and what it is for.

/** @type {Record<string, {title: string, purpose: string, unit: string}>} */
export const KINDS = {
  teach: {
    title: "Teach",
    purpose: "Start from nothing. The detector learns as you answer, and asks about what helps it most.",
    unit: "candidate",
  },
  quality: {
    title: "Quality control",
    purpose: "Judge a blind random sample, to measure how often the detector is wrong.",
    unit: "candidate",
  },
  unsure: {
    title: "Unsure",
    purpose: "Settle the candidates that the detector leaves to people.",
    unit: "candidate",
  },
  unaided: {
    title: "Unaided",
    purpose: "Mark every cell with no detections shown, to train on or to estimate misses.",
    unit: "field",
  },
  search: {
    title: "Search for misses",
    purpose: "Sweep with the detections shown, and mark the cells that they missed.",
    unit: "field",
  },
  disagreements: {
    title: "Disagreements",
    purpose: "Give the deciding verdict where annotators differ.",
    unit: "candidate",
  },
};

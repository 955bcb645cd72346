// Show the long command that the server is running, or how the last one ended.

import { UNHURRIED, post } from "./api.js";
import { duration, h, sentence } from "./dom.js";

/** @typedef {{title: string, annotator: string, started_at: number, seconds: number, state: string, message: string, result: string[]}} Job */

/** @param {Record<string, string>} request @returns {Promise<Job>} */
export const startJob = async (request) => (await post("api/job", request, UNHURRIED)).job;

/** @param {Job} job @param {number} lines How much of the result to show. */
export function jobView(job, lines = Infinity) {
  const ending = { running: "", done: " has finished", failed: " has failed" }[job.state];
  const [name, ...details] = job.result;
  return h(
    "div",
    { className: `note job ${job.state}`, role: "status" },
    h(
      "div",
      { className: "row" },
      h("strong", {}, job.title, ending, name && `: ${name}`),
      duration(job.seconds),
    ),
    job.state === "running" && h("progress"),
    job.state !== "done" && job.message && h("p", {}, sentence(job.message)),
    details.slice(0, lines).map((line) => h("p", {}, sentence(line))),
  );
}

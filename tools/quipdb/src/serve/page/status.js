// What the server is doing, asked for every second while the page is in view.

import { ask } from "./api.js";
import { byId, counted, digits, legible, make } from "./dom.js";

/** @typedef {import("./api.js").Status} Status */

const IDLE_MS = 1000;
const BUSY_MS = 400;

/** The last that was heard. The views are first shown once there is one. @type {Status} */
export let status;

/** The feature that holds mean colours, which painting and sketches need. */
export const colourFeature = () => status.features.find(({ name }) => name === "colour" || name === "mean");

/**
 * @param {HTMLElement} bar
 * @param {import("./api.js").Step | null} step
 */
export function showStep(bar, step) {
  if (step?.total) bar.setAttribute("value", String(step.done / step.total));
  else bar.removeAttribute("value");
}

function showHeader() {
  const { ingest } = status.activity;
  byId("count").textContent = counted(status.images, "picture");
  byId("ingest").hidden = !ingest;
  if (!ingest) return;
  const { stage, done, total, failed, problem } = ingest;
  const doing = {
    scanning: `Scanning ${counted(done, "file")}`,
    reading: `Indexing ${digits(done)} of ${digits(total)}`,
    halted: "Indexing has halted",
  }[stage];
  byId("ingest").dataset.stage = stage;
  byId("ingest").title = problem
    ? `${stage === "halted" ? "Cause" : "Last left out"}: ${legible(problem)}`
    : "";
  byId("ingest-text").replaceChildren(
    doing ?? "Watching",
    failed ? make("em", {}, `, ${digits(failed)} unreadable`) : "",
  );
  showStep(byId("ingest-bar"), ingest);
}

/**
 * @param {(error: unknown, changed: boolean) => void} heard Told after each attempt, with no error if it was answered.
 */
export async function followStatus(heard) {
  let failed = true;
  for (;;) {
    if (failed || !document.hidden) {
      const before = status?.version;
      /** @type {unknown} */
      const error = await /** @type {Promise<Status>} */ (ask("status")).then(
        (answer) => void (status = answer),
        (cause) => cause,
      );
      if (!error) showHeader();
      heard(error, failed || status.version !== before);
      failed = Boolean(error);
    }
    const { ingest, duplicates } = status?.activity ?? {};
    const busy = !failed && (duplicates || (ingest && !["waiting", "halted"].includes(ingest.stage)));
    await new Promise((resume) => setTimeout(resume, busy ? BUSY_MS : IDLE_MS));
  }
}

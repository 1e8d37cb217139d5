// The collection, in key order, a page at a time.

import { ask, latestOnly } from "./api.js";
import { byId, failure, make, notice, pressWhenNear } from "./dom.js";
import { Gallery } from "./gallery.js";
import { status } from "./status.js";

const PAGE = 120;

const gallery = new Gallery(byId("records"));
const more = byId("more-records");
const lookForMore = pressWhenNear(more);
const begin = latestOnly();
/** @type {import("./api.js").Stored[]} */
let records = [];
/** @type {string | null} */
let next = null;
let isStale = true;

export const forgetCollection = () => void (isStale = true);

export function showCollection() {
  if (isStale) load(null);
  else gallery.show(records);
}

/** @param {string | null} after Null lists again as many as are shown, so that the reader's place is kept. */
async function load(after) {
  const signal = begin();
  const limit = String(
    after === null ? Math.min(Math.max(records.length, PAGE), status.limits.results) : PAGE,
  );
  [isStale, more.hidden] = [false, true];
  byId("browse").ariaBusy = String(!records.length);
  try {
    /** @type {{records: typeof records, next: typeof next}} */
    const page = await ask("list", after === null ? { limit } : { limit, after }, { signal });
    records = after === null ? page.records : [...records, ...page.records];
    next = page.next;
    gallery.show(records);
    byId("browse-notice").replaceChildren(records.length ? "" : emptiness());
    more.hidden = next === null;
    lookForMore();
  } catch (error) {
    if (signal.aborted) return;
    isStale = true;
    byId("browse-notice").replaceChildren(failure("The collection cannot be listed", error, showCollection));
  }
  byId("browse").ariaBusy = "false";
}

const emptiness = () =>
  status.activity.ingest
    ? notice("No pictures yet", "Those in the watched folders appear here as they are indexed.")
    : notice(
        "No pictures yet",
        "Index a folder with ",
        make("code", {}, "quipdb add FOLDER"),
        ", and they appear here.",
      );

more.addEventListener("click", () => more.hidden || load(next));

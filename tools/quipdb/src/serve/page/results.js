// The search that the address describes, and its matches.

import { SWITCHES, current, go } from "./address.js";
import { Refusal, ask, latestOnly } from "./api.js";
import { byId, counted, failure, make, notice, place } from "./dom.js";
import { showFunnel } from "./funnel.js";
import { Gallery } from "./gallery.js";
import { status } from "./status.js";
import { choosePicture, uploadOf } from "./uploads.js";

const PAGE = 40;

const section = byId("results");
const gallery = new Gallery(byId("matches"));
const begin = latestOnly();
/** @type {import("./api.js").Match[]} */
let matches = [];
/** What the matches answer, so that a change of the grid alone asks nothing. */
let asked = "";

const wantedCount = () => Number(current().get("k") ?? PAGE);
/** Crop and copies are slow, and have no stages to explain. @param {URLSearchParams} state */
const readsPixels = (state) => state.has("crop") || state.has("copies");

/** After a commit. A slow search is left to finish, or a stream of commits would starve it. */
export function forgetMatches() {
  if (section.ariaBusy !== "true" && !(matches.length && readsPixels(current()))) asked = "";
}

export function leaveResults() {
  begin();
  asked = "";
  show(null, "");
}

/** @param {URLSearchParams} state */
export async function showResults(state) {
  const names = ["key", "paint", "region", ...SWITCHES].filter((name) => state.has(name));
  /** @type {Record<string, string>} */
  const params = Object.fromEntries(names.map((name) => [name, state.get(name) ?? ""]));
  Object.assign(params, { k: String(wantedCount()), explain: String(!readsPixels(state)) });
  const question = JSON.stringify([params, state.get("upload")]);
  if (question === asked) return gallery.show(matches);
  asked = question;
  const signal = begin();
  const upload = uploadOf(state.get("upload") ?? "");
  if (params.paint === "") {
    return show(
      null,
      notice("Paint a few cells", "Try blue along the top and green below. Bare cells match anything."),
    );
  }
  if (state.has("upload") && !upload) {
    const lost = notice("This picture is no longer here", "An upload lasts only as long as its tab.");
    lost.append(make("button", { onclick: choosePicture }, "Choose a picture"));
    return show(null, lost);
  }
  section.ariaBusy = "true";
  try {
    let body;
    if (upload) {
      const described = new Blob([JSON.stringify(await upload.describe())], { type: "application/json" });
      body = readsPixels(state) ? upload.picture : described;
    }
    /** @type {import("./api.js").Found} */
    const found = await ask("search", params, { body, signal });
    if (!signal.aborted) show(found, found.matches.length ? "" : nothing(state, found));
  } catch (error) {
    if (signal.aborted) return;
    asked = "";
    const mayPass = error instanceof Refusal && (error.status === 0 || error.status >= 500);
    show(null, failure("The search failed", error, mayPass ? () => showResults(current()) : undefined));
  }
}

/**
 * @param {URLSearchParams} state
 * @param {import("./api.js").Found} found
 */
function nothing(state, { least_crop }) {
  if (!status.images) return notice("No matches", "The collection is empty.");
  if (least_crop) {
    const limit = `A crop must keep at least 1/${1 / least_crop} of each side of its source to be found here.`;
    return notice("No matches", limit);
  }
  return notice(
    "No matches",
    state.has("copies") ? "No picture is a copy of this one." : "No picture fits this query.",
  );
}

/**
 * @param {import("./api.js").Found | null} found
 * @param {HTMLElement | string} message
 */
function show(found, message) {
  matches = found?.matches ?? [];
  gallery.show(matches);
  showFunnel(found?.explanation);
  const ms = 1000 * (found?.seconds ?? 0);
  const time = ms < 0.1 ? "under 0.1" : ms.toFixed(ms < 10 ? 1 : 0);
  byId("summary").textContent = matches.length
    ? `${counted(matches.length, "picture")}, nearest first, in ${time} ms`
    : "";
  byId("results-notice").replaceChildren(message);
  byId("more-matches").hidden =
    matches.length < wantedCount() || matches.length >= Math.min(status.images, status.limits.results);
  byId("spot").hidden = true;
  section.ariaBusy = "false";
}

byId("more-matches").addEventListener("click", () =>
  go({ k: String(Math.min(2 * wantedCount(), status.limits.results)) }, true),
);

// Where a match is only a part of the query, pointing at it shows which.
for (const type of ["pointerover", "focusin"]) {
  section.addEventListener(type, ({ target }) => {
    const key = target instanceof Element && target.closest("a")?.dataset.key;
    const box = matches.find((match) => match.key === key)?.query_box;
    byId("spot").hidden = !box;
    if (box) place(byId("spot"), box);
  });
}

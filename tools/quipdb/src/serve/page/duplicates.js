// The groups of spare copies and versions. An open group shows its pictures side by side.

import { current, go, link, withExample } from "./address.js";
import { ask, latestOnly } from "./api.js";
import { baseName, byId, counted, failure, fileSize, legible, make, notice, pressWhenNear } from "./dom.js";
import { SAMENESS, outline } from "./gallery.js";
import { showStep, status } from "./status.js";
import { LARGE, SMALL, shape, thumbnail } from "./thumbnails.js";

/** @typedef {import("./api.js").Group} Group */

const PAGE = 40;
const PREVIEWS = 4;
const MOST_LEFT_OUT = 200;

const list = byId("groups");
const more = byId("more-groups");
const lookForMore = pressWhenNear(more);
const begin = latestOnly();
const bar = make("progress", { ariaLabel: "Looking for duplicates" });
const stage = make("span");
/** @type {Group[]} */
let groups = [];
/** The version that the groups are of. Null before a search and after a failed one. @type {number | null} */
let version = null;

export function showDuplicates() {
  if (version === null) look();
  else openNamed();
}

export function showDuplicatesProgress() {
  const step = status.activity.duplicates;
  showStep(bar, step);
  stage.textContent = step ? `Now ${step.stage}.` : "Starting.";
  const isStale = version !== null && version !== status.version;
  byId("look-again").textContent = isStale ? "Changed since: look again" : "Look again";
  byId("look-again").classList.toggle("primary", isStale);
}

async function look() {
  const signal = begin();
  const waiting = notice("Looking for duplicates", stage);
  waiting.append(bar);
  version = status.version;
  showDuplicatesProgress();
  show(null, waiting);
  try {
    /** @type {import("./api.js").Duplicates} */
    const found = await ask("duplicates", {}, { signal });
    show(found, found.groups.length ? "" : notice("No duplicates", "No picture here is a copy of another."));
  } catch (error) {
    if (signal.aborted) return;
    version = null;
    show(null, failure("The search for duplicates failed", error, look));
  }
}

/**
 * @param {import("./api.js").Duplicates | null} found
 * @param {HTMLElement | string} message
 */
function show(found, message) {
  groups = (found?.groups ?? []).toSorted((a, b) => b.spare_bytes - a.spare_bytes);
  byId("duplicates-summary").textContent = groups.length
    ? `${tally(groups)}, in ${counted(groups.length, "group")}`
    : "";
  byId("duplicates-notice").replaceChildren(message);
  byId("look-again").hidden = !found;
  list.replaceChildren();
  showUpTo(PAGE);
  openNamed();

  const leftOut = found?.left_out ?? [];
  const [summary, files] = byId("left-out").children;
  byId("left-out").hidden = !leftOut.length;
  summary.textContent = `${counted(leftOut.length, "file")} left out, being gone, changed or unreadable`;
  files.replaceChildren(
    ...leftOut
      .slice(0, MOST_LEFT_OUT)
      .map(({ key, problem }) => make("li", {}, make("bdi", {}, legible(key)), `: ${problem}`)),
  );
}

/** @param {Group[]} some */
function tally(some) {
  const sum = (/** @type {(group: Group) => number} */ of) => some.reduce((sum, group) => sum + of(group), 0);
  const [copies, versions] = [sum((group) => group.copies.length), sum((group) => group.versions.length)];
  const bytes = sum((group) => group.spare_bytes);
  const parts = [
    copies && counted(copies, "spare copy", "spare copies") + (bytes ? ` taking ${fileSize(bytes)}` : ""),
    versions && `${counted(versions, "version")} to keep`,
  ];
  return parts.filter(Boolean).join(" and ");
}

/** @param {number} count */
function showUpTo(count) {
  for (const group of groups.slice(list.children.length, count)) list.append(row(group));
  more.hidden = list.children.length >= groups.length;
  lookForMore();
}

function openNamed() {
  const index = groups.findIndex((group) => group.keep === current().get("group"));
  showUpTo(index + 1);
  const named = /** @type {HTMLDetailsElement | undefined} */ (list.children[index]);
  if (named && !named.open) {
    named.open = true;
    named.scrollIntoView({ block: "center" });
  }
}

/** @param {Group} group */
function row(group) {
  const members = [
    { ...group, role: "Keep", key: group.keep, match: "" },
    ...group.copies.map((copy) => ({ ...copy, role: "Spare" })),
    ...group.versions.map((version) => ({ ...version, role: "Version" })),
  ];
  const previews = members.slice(0, PREVIEWS).map((member) => thumbnail(member, SMALL));
  const facts = make("small", {}, tally([group]));
  const title = make(
    "div",
    { className: "title" },
    make("bdi", { className: "name" }, baseName(group.keep)),
    facts,
  );
  const summary = make("summary", {}, make("div", { className: "previews" }, ...previews), title);
  const details = make("details", { className: "group" }, summary);
  details.addEventListener("toggle", () => {
    if (details.open && details.children.length === 1) {
      details.append(make("div", { className: "members" }, ...members.map(figure)));
    }
    if (current().get("view") === "duplicates" && (details.open || current().get("group") === group.keep)) {
      go({ group: details.open ? group.keep : null }, true);
    }
  });
  return details;
}

/** @param {import("./api.js").Member & {role: string}} member */
function figure(member) {
  const { key, role, match, why, width, height, bytes } = member;
  const href = link(withExample({ key }), new URLSearchParams());
  const frame = make("a", { className: "frame", href, title: "Find pictures like this one" });
  frame.append(thumbnail(member, LARGE), ...outline(member.box));
  const facts = [SAMENESS[match], width && `${width} × ${height}`, bytes && fileSize(bytes)];
  const caption = make(
    "figcaption",
    {},
    make("span", { className: match ? "badge" : "badge best" }, role),
    facts.filter(Boolean).join(" · "),
    make("bdi", { className: "why" }, legible(why ?? "")),
    make("bdi", { className: "path" }, legible(key)),
  );
  return make("figure", {}, make("div", { className: "mount" }, shape(frame, member)), caption);
}

more.addEventListener("click", () => showUpTo(list.children.length + PAGE));
byId("look-again").addEventListener("click", look);

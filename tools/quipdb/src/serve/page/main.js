// Shows the view that the address names, whenever that or the database changes.

import { current, hasExample, link } from "./address.js";
import { Refusal, keepToken } from "./api.js";
import { forgetCollection, showCollection } from "./browse.js";
import { baseName, byId, inputById, sentence } from "./dom.js";
import { showDuplicates, showDuplicatesProgress } from "./duplicates.js";
import { focusGrid } from "./grid.js";
import { showPanel } from "./panel.js";
import { forgetMatches, leaveResults, showResults } from "./results.js";
import { followStatus } from "./status.js";

/** How far each list was scrolled when it was left. @type {Map<string, number>} */
const scrolled = new Map();
let shownList = "";
let isOpen = false;

function render() {
  const state = current();
  const view = !isOpen
    ? ""
    : state.get("view") === "duplicates"
      ? "duplicates"
      : hasExample(state)
        ? "results"
        : "browse";
  const list = view === "results" ? `${view} ${state.get("key")} ${state.get("upload")}` : view;
  const leftByKeyboard = list !== shownList && document.querySelector("main a:focus-visible");
  scrolled.set(shownList, scrollY);

  byId("tabs").hidden = !isOpen;
  byId("search").hidden = view !== "results" && view !== "browse";
  for (const id of ["browse", "results", "duplicates"]) byId(id).hidden = id !== view;
  byId("tab-search").ariaCurrent = view === "duplicates" ? null : "page";
  byId("tab-duplicates").ariaCurrent = view === "duplicates" ? "page" : null;
  byId("tab-search").setAttribute("href", link({ view: null, group: null }));
  byId("tab-duplicates").setAttribute("href", link({ view: "duplicates" }));
  const subject = view === "duplicates" ? "Duplicates" : baseName(state.get("key") ?? "");
  document.title = subject ? `${subject} – quipdb` : "quipdb";
  if (!isOpen) return;

  if (list !== shownList) scrollTo(0, view === "results" ? 0 : (scrolled.get(list) ?? 0));
  shownList = list;
  if (view === "duplicates") return showDuplicates();
  showPanel(state);
  if (leftByKeyboard && view === "results") focusGrid();
  if (view === "results") return void showResults(state);
  leaveResults();
  showCollection();
}

/**
 * @param {unknown} error
 * @param {boolean} changed
 */
function heard(error, changed) {
  const isLocked = error instanceof Refusal && error.status === 401;
  byId("locked").hidden = !isLocked;
  byId("banner").hidden = !error || isLocked;
  if (error) byId("banner").textContent = `${sentence(error)} Trying again.`;
  if (isLocked) {
    isOpen = false;
    render();
  }
  if (error) return;
  isOpen = true;
  showDuplicatesProgress();
  if (changed) {
    forgetCollection();
    forgetMatches();
    render();
  }
}

byId("locked").addEventListener("submit", (event) => {
  event.preventDefault();
  keepToken(
    inputById("token")
      .value.replace(/.*token=|[&#].*/g, "")
      .trim(),
  );
  location.reload();
});

// The token leaves the address, so that it is in no bookmark and on no shared screen.
const token = new URLSearchParams(location.search).get("token");
if (token) {
  keepToken(token);
  history.replaceState(null, "", location.pathname + location.hash);
}
history.scrollRestoration = "manual";
addEventListener("hashchange", render);
followStatus(heard);

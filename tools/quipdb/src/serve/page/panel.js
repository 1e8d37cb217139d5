// The query: its picture or paint, its grid and its switches.

import { SWITCHES, WHOLE, current, go, hasExample, withExample, without } from "./address.js";
import { Refusal, ask, latestOnly } from "./api.js";
import { formatCells, parseCells } from "./cells.js";
import { baseName, byId, inputById, legible, make } from "./dom.js";
import { showGrid } from "./grid.js";
import { colourFeature, status } from "./status.js";
import { LARGE, imageOf, loadThumbnail, shape } from "./thumbnails.js";
import { choosePicture, uploadOf } from "./uploads.js";

/** Photographs' colours are duller than a paint box's, and these find more. */
const PALETTE = {
  White: "f2f1ec",
  Grey: "8b8d8f",
  Black: "141414",
  Brown: "74502f",
  Sand: "d4b98c",
  Red: "c2282a",
  Orange: "e57f22",
  Yellow: "ecc81e",
  Green: "5f8f35",
  Forest: "24451f",
  Sky: "93bce3",
  Blue: "3b72c4",
  Purple: "7a4aa8",
  Pink: "e28ab4",
};
const DEFAULT_LEVEL = 2;

const switches = [...byId("switches").querySelectorAll("input")];
const picker = inputById("colour");
const begin = latestOnly();
/** Null erases. @type {string | null} */
let brush = PALETTE.Blue;
let shownExample = "";

/** @param {URLSearchParams} state */
export function showPanel(state) {
  const painting = state.has("paint");
  byId("mode-picture").ariaPressed = String(!painting);
  byId("mode-paint").ariaPressed = String(painting);
  byId("mode-paint").hidden = !colourFeature();
  byId("choose").hidden = hasExample(state);
  byId("editor").hidden = byId("close").hidden = !hasExample(state);
  byId("editor").dataset.mode = painting ? "paint" : "picture";
  showExample(state);
  if (!hasExample(state)) return;

  const cells = parseCells(state.get(painting ? "paint" : "region"));
  const feature = painting
    ? colourFeature()
    : status.features.find(({ name }) => name === status.default_feature);
  const levels = feature?.levels ?? [0];
  const wanted = Number(state.get("grid") ?? DEFAULT_LEVEL);
  const level = levels.includes(wanted) ? wanted : Math.max(...levels);
  showLevels(levels.length > 1 ? levels.filter((each) => each > 0) : levels, level);
  showGrid({ level, cells, brush: painting ? () => brush : null, change: setCells });

  byId("clear").hidden = !cells.size;
  byId("hint").textContent = painting
    ? "Pick a colour, then click or drag over cells."
    : "Click or drag cells to compare only that region.";
  for (const input of switches) {
    input.checked = state.has(input.name);
    input.disabled = input.name === "translate" && !painting && !cells.size;
    /** @type {HTMLElement} */ (input.parentElement).hidden = painting && WHOLE.includes(input.name);
  }
}

/**
 * @param {import("./cells.js").Cells} cells
 * @param {boolean} replace
 */
function setCells(cells, replace) {
  const text = formatCells(cells);
  if (current().has("paint")) return go({ paint: text }, replace);
  return go(text ? { region: text, ...without(...WHOLE) } : { region: null }, replace);
}

/**
 * @param {number[]} levels
 * @param {number} chosen
 */
function showLevels(levels, chosen) {
  const group = byId("levels");
  if (group.dataset.levels !== String(levels)) {
    group.dataset.levels = String(levels);
    const button = (/** @type {number} */ level) =>
      make("button", { onclick: () => go({ grid: String(level) }, true) }, `${2 ** level}×${2 ** level}`);
    group.replaceChildren(...levels.map(button));
  }
  levels.forEach((level, index) => (group.children[index].ariaPressed = String(level === chosen)));
}

/** @param {URLSearchParams} state */
async function showExample(state) {
  const [key, id] = [state.get("key"), state.get("upload")];
  const example = JSON.stringify([key, id]);
  if (example === shownExample) return;
  shownExample = example;
  const [signal, upload, holder] = [begin(), uploadOf(id ?? ""), make("div", { className: "thumbnail" })];
  const name = key ?? upload?.name ?? "";
  byId("example").replaceChildren(holder);
  byId("example-name").replaceChildren(make("bdi", { title: legible(name) }, baseName(name)));
  try {
    if (key !== null) {
      /** @type {import("./api.js").Stored} */
      const record = await ask("get", { key }, { signal });
      shape(byId("stage"), record);
      await loadThumbnail(holder, record, LARGE);
    } else if (upload) {
      const image = await imageOf(await upload.preview());
      if (!signal.aborted) shape(byId("stage"), { width: image.naturalWidth, height: image.naturalHeight });
      holder.append(image);
    } else {
      shape(byId("stage"), { width: 4, height: 3 });
    }
  } catch (error) {
    if (!signal.aborted && error instanceof Refusal && error.status === 0) shownExample = "";
    // The search fails for the same cause, and names it.
    holder.append(make("span", { className: "absent" }, "No preview"));
  }
  holder.classList.add("loaded");
}

/**
 * @param {string | null} colour
 * @param {HTMLElement} source
 */
function dip(colour, source) {
  brush = colour;
  if (colour) picker.value = `#${colour}`;
  for (const button of byId("palette").querySelectorAll("button"))
    button.ariaPressed = String(button === source);
  picker.classList.toggle("chosen", source === picker);
}

for (const [name, colour] of Object.entries(PALETTE)) {
  const swatch = make("button", { title: name, ariaLabel: name, onclick: () => dip(colour, swatch) });
  swatch.style.backgroundColor = `#${colour}`;
  picker.before(swatch);
  if (colour === brush) queueMicrotask(() => dip(colour, swatch));
}
picker.addEventListener("input", () => dip(picker.value.slice(1), picker));
byId("eraser").addEventListener("click", () => dip(null, byId("eraser")));

for (const input of switches) {
  input.addEventListener("change", () => {
    const displaced = input.checked && WHOLE.includes(input.name) ? without("region", ...WHOLE) : {};
    go({ ...displaced, [input.name]: input.checked ? "1" : null });
  });
}

const startOver = () => go({ ...withExample({}), ...without(...SWITCHES) });
byId("close").addEventListener("click", startOver);
byId("clear").addEventListener("click", () => setCells(new Map(), false));
byId("mode-picture").addEventListener("click", () =>
  current().has("paint") ? startOver() : choosePicture(),
);
byId("mode-paint").addEventListener("click", () => {
  if (!current().has("paint")) go({ ...withExample({ paint: "" }), ...without(...WHOLE) });
});

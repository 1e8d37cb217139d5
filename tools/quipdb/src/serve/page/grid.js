// The grid over the query, worked by pointer or keyboard. A drag spans a rectangle of a region, or
// paints the cells that it crosses.

import { boxOf, colourAt, nodeAt, setCell } from "./cells.js";
import { byId, make, place } from "./dom.js";

/**
 * @typedef {import("./cells.js").Cells} Cells
 * @typedef {[x: number, y: number]} Spot
 * @typedef {object} Drawing
 * @property {number} level
 * @property {Cells} cells
 * @property {(() => string | null) | null} brush The colour to paint, or null to erase. A region has no brush.
 * @property {(cells: Cells, replace: boolean) => boolean} change Returns whether anything changed.
 */

/** @type {Record<string, Spot>} */
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const grid = byId("grid");
/** @type {Drawing} */
let drawing;
/** @type {((to: Spot) => void) | null} */
let drag = null;

const side = () => 2 ** drawing.level;
const buttons = () => /** @type {HTMLElement[]} */ ([...grid.children]);
/** @param {number} index @returns {Spot} */
const spotOf = (index) => [index % side(), Math.floor(index / side())];
/** @param {number} value */
const clamp = (value) => Math.max(0, Math.min(side() - 1, Math.floor(value)));

export const focusGrid = () => buttons()[0]?.focus({ preventScroll: true });

/** @param {Drawing} next */
export function showGrid(next) {
  drawing = next;
  const { level, cells, brush } = next;
  if (grid.children.length !== side() ** 2) {
    grid.style.setProperty("--side", String(side()));
    grid.replaceChildren(
      ...Array.from({ length: side() ** 2 }, (_, i) => make("button", { tabIndex: i ? -1 : 0 })),
    );
  }
  grid.ariaLabel = brush ? "Cells to paint" : "Cells of the region";
  buttons().forEach((button, index) => {
    const [x, y] = spotOf(index);
    const node = nodeAt(level, x, y);
    const colour = colourAt(cells, node);
    button.dataset.node = node;
    button.ariaPressed = String(colour !== undefined);
    button.ariaLabel = `Row ${y + 1}, column ${x + 1}${colour ? `, #${colour}` : ""}`;
  });
  byId("marks").replaceChildren(...(brush ? paints(cells) : shades(cells, "0")));
}

/** @param {Cells} cells */
const paints = (cells) =>
  [...cells].map(([node, colour]) => {
    const mark = place(make("div"), boxOf(node));
    mark.style.backgroundColor = `#${colour}`;
    return mark;
  });

/**
 * Dims what is outside the region, if there is one.
 * @param {Cells} cells
 * @param {string} node
 * @returns {HTMLElement[]}
 */
function shades(cells, node) {
  if (!cells.size) return [];
  const isMixed = !cells.has(node) && [...cells.keys()].some((own) => own.startsWith(node));
  if (isMixed) return [..."0123"].flatMap((digit) => shades(cells, node + digit));
  return [place(make("div", { className: cells.has(node) ? "chosen" : "shade" }), boxOf(node))];
}

/**
 * Starts a stroke, all of which is one step for Back.
 * @param {Spot} from
 * @param {boolean} toggles Whether starting on a chosen cell of a region clears cells.
 * @returns {(to: Spot) => void}
 */
function stroke(from, toggles) {
  const { level, cells: before, brush, change } = drawing;
  const clears = toggles && colourAt(before, nodeAt(level, ...from)) !== undefined;
  const colour = brush ? brush() : clears ? null : "";
  let [cells, last, changed] = [new Map(before), from, false];
  return (to) => {
    if (brush) {
      const steps = Math.max(1, Math.abs(to[0] - last[0]), Math.abs(to[1] - last[1]));
      for (let step = 0; step <= steps; step++) {
        const [x, y] = last.map((start, axis) => Math.round(start + ((to[axis] - start) * step) / steps));
        setCell(cells, nodeAt(level, x, y), colour);
      }
    } else {
      cells = new Map(before);
      for (let y = Math.min(from[1], to[1]); y <= Math.max(from[1], to[1]); y++) {
        for (let x = Math.min(from[0], to[0]); x <= Math.max(from[0], to[0]); x++) {
          setCell(cells, nodeAt(level, x, y), colour);
        }
      }
    }
    last = to;
    changed = change(cells, changed) || changed;
  };
}

/** @param {PointerEvent} event @returns {Spot} */
function spotUnder(event) {
  const { left, top, width, height } = grid.getBoundingClientRect();
  return [clamp((side() * (event.clientX - left)) / width), clamp((side() * (event.clientY - top)) / height)];
}

grid.addEventListener("pointerdown", (event) => {
  if (event.button !== 0) return;
  grid.setPointerCapture(event.pointerId);
  drag = stroke(spotUnder(event), true);
  drag(spotUnder(event));
});
grid.addEventListener("pointermove", (event) => drag?.(spotUnder(event)));
grid.addEventListener("lostpointercapture", () => (drag = null));

// A click that no pointer made comes from Space, Enter or a screen reader.
grid.addEventListener("click", (event) => {
  const index = buttons().findIndex((button) => button === event.target);
  if (event.detail === 0 && !(/** @type {PointerEvent} */ (event).pointerType) && index >= 0) {
    stroke(spotOf(index), true)(spotOf(index));
  }
});

grid.addEventListener("focusin", (event) => {
  for (const button of buttons()) button.tabIndex = button === event.target ? 0 : -1;
});

grid.addEventListener("keydown", (event) => {
  if (event.key === "Escape") drawing.change(new Map(), false);
  const move = ARROWS[event.key];
  if (!move || event.altKey || event.metaKey) return;
  event.preventDefault();
  const from = spotOf(buttons().findIndex((button) => button === event.target));
  /** @type {Spot} */
  const to = [clamp(from[0] + move[0]), clamp(from[1] + move[1])];
  buttons()[to[1] * side() + to[0]].focus();
  if (event.shiftKey) stroke(from, false)(to);
});

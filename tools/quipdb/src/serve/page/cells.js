// Quadrants: their ids, their places, and sets of them that do not overlap.

/** @typedef {Map<string, string>} Cells From a node to its colour, which is empty in a region. */

/**
 * @param {number} level
 * @param {number} x
 * @param {number} y
 */
export function nodeAt(level, x, y) {
  let node = "0";
  for (let bit = level - 1; bit >= 0; bit--) node += 2 * ((y >> bit) & 1) + ((x >> bit) & 1);
  return node;
}

/**
 * @param {string} node
 * @returns {import("./api.js").Box}
 */
export function boxOf(node) {
  let [x, y, side] = [0, 0, 1];
  for (const digit of node.slice(1)) {
    side /= 2;
    x += side * (Number(digit) & 1);
    y += side * (Number(digit) >> 1);
  }
  return [x, y, side, side];
}

/**
 * @param {string | null} text As the API takes it: `000,03` or `000=3366ff,03=20a040`.
 * @returns {Cells}
 */
export function parseCells(text) {
  const pairs = (text ?? "").split(",").map((item) => item.split("="));
  return new Map(
    pairs.filter(([node]) => node).map(([node, colour]) => [node, colour?.replace("#", "") ?? ""]),
  );
}

/** @param {Cells} cells */
export const formatCells = (cells) =>
  [...cells]
    .sort()
    .map(([node, colour]) => (colour ? `${node}=${colour}` : node))
    .join(",");

/**
 * The colour of the cell that is or holds this node.
 * @param {Cells} cells
 * @param {string} node
 */
export const colourAt = (cells, node) => [...cells].find(([own]) => node.startsWith(own))?.[1];

/**
 * Sets or clears one node. A larger cell around it is split, and smaller ones inside it go.
 * @param {Cells} cells
 * @param {string} node
 * @param {string | null} colour
 */
export function setCell(cells, node, colour) {
  for (let length = 1; length < node.length; length++) {
    const parent = node.slice(0, length);
    const inherited = cells.get(parent);
    if (inherited === undefined) continue;
    cells.delete(parent);
    for (const digit of "0123") cells.set(parent + digit, inherited);
  }
  for (const own of cells.keys()) if (own.startsWith(node)) cells.delete(own);
  if (colour !== null) cells.set(node, colour);
}

// Rows of cards, each of which makes its picture the next query.

import { link, withExample } from "./address.js";
import { baseName, fill, legible, make, place } from "./dom.js";
import { SMALL, refreshThumbnails, shape, thumbnail } from "./thumbnails.js";

/**
 * @typedef {import("./api.js").Stored} Stored
 * @typedef {import("./api.js").Box} Box
 */

/** Cards that have left a gallery are kept for a while, since a drag often brings them back. */
const SPARE_CARDS = 400;
/** @type {Record<string, string>} */
export const SAMENESS = {
  "same-file": "hard link",
  identical: "identical",
  similar: "resized or re-saved",
  edited: "edited",
  "other-shot": "another shot",
  unverified: "unverified",
};

/** @param {string} transform As in `mirror-rotate90`. */
export function transformWords(transform) {
  const turn = /rotate(\d+)/.exec(transform);
  return [transform.startsWith("mirror") && "mirrored", turn && `turned ${turn[1]}°`]
    .filter(Boolean)
    .join(", ");
}

/** @param {Box | undefined} box */
export const outline = (box) =>
  box && box[2] * box[3] < 0.999 ? [place(make("div", { className: "box" }), box)] : [];

export class Gallery {
  /** @type {Map<string, {card: HTMLAnchorElement, overlay: HTMLElement, figure: HTMLElement}>} */
  #cards = new Map();
  #element;

  /** @param {HTMLElement} element */
  constructor(element) {
    this.#element = element;
    element.addEventListener("keydown", (event) => this.#move(event));
  }

  /** @param {(Stored & Partial<import("./api.js").Match>)[]} records */
  show(records) {
    const cards = records.map((record) => {
      const { card, overlay, figure } = this.#card(record);
      const words = [
        SAMENESS[record.match ?? ""],
        record.confirmed === false && "unconfirmed",
        transformWords(record.transform ?? ""),
        record.query_box && "part of the query",
      ].filter(Boolean);
      const tags = words.length ? [make("span", { className: "tag" }, words.join(", "))] : [];
      overlay.replaceChildren(...outline(record.box), ...tags);
      figure.textContent = record.distance?.toFixed(3) ?? "";
      card.href = link(withExample({ key: record.key }));
      return card;
    });
    fill(this.#element, cards);
    refreshThumbnails();
    for (const id of this.#cards.keys()) {
      if (this.#cards.size <= records.length + SPARE_CARDS) break;
      this.#cards.delete(id);
    }
  }

  /** @param {Stored} record */
  #card(record) {
    const id = `${record.width}x${record.height} ${record.key}`;
    const parts = this.#cards.get(id) ?? newCard(record);
    this.#cards.delete(id);
    this.#cards.set(id, parts);
    return parts;
  }

  /** The arrow keys go to the next card, or to the nearest one in the next row. @param {KeyboardEvent} event */
  #move(event) {
    const step = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1 }[event.key];
    if (!step || event.altKey || event.metaKey) return;
    const cards = /** @type {HTMLElement[]} */ ([...this.#element.children]);
    const index = cards.findIndex((card) => card === event.target);
    let ahead = step > 0 ? cards.slice(index + 1) : cards.slice(0, index).reverse();
    if (event.key === "ArrowUp" || event.key === "ArrowDown") {
      const middle = (/** @type {HTMLElement} */ card) => card.offsetLeft + card.offsetWidth / 2;
      const offset = (/** @type {HTMLElement} */ card) => Math.abs(middle(card) - middle(cards[index]));
      const row = ahead.find((card) => card.offsetTop !== cards[index].offsetTop)?.offsetTop;
      ahead = ahead.filter((card) => card.offsetTop === row).sort((a, b) => offset(a) - offset(b));
    }
    event.preventDefault();
    ahead[0]?.focus();
  }
}

/** @param {Stored} record */
function newCard(record) {
  const overlay = make("div", { className: "overlay" });
  const figure = make("span", { className: "distance", title: "Distance, from 0 (equal) to 1" });
  const size = record.width ? `\n${record.width} × ${record.height}` : "";
  const card = make(
    "a",
    { className: "card", title: legible(record.key) + size },
    make("div", { className: "frame" }, thumbnail(record, SMALL), overlay),
    make("div", { className: "caption" }, make("bdi", { className: "name" }, baseName(record.key)), figure),
  );
  card.dataset.key = record.key;
  shape(card, record);
  return { card, overlay, figure };
}

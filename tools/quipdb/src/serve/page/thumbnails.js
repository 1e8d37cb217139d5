// Pictures of records, fetched as they come into view.

import { Refusal, ask, request } from "./api.js";
import { boxOf } from "./cells.js";
import { make, sentence } from "./dom.js";
import { colourFeature, status } from "./status.js";

/** A browser opens six connections to a server. Leaving some free lets searches pass the queue. */
const AT_ONCE = 3;
export const SMALL = devicePixelRatio > 1.25 ? 512 : 320;
export const LARGE = 768;

/** @type {WeakMap<Element, () => Promise<void>>} */
const loaders = new WeakMap();
/** The holders that are near the screen and still empty. @type {Set<Element>} */
const wanted = new Set();
let loading = 0;
/** The database's version when each holder was filled. @type {WeakMap<Element, number>} */
const filledAt = new WeakMap();

const near = new IntersectionObserver(
  (entries) => {
    for (const { target, isIntersecting } of entries) {
      if (isIntersecting) wanted.add(target);
      else wanted.delete(target);
    }
    loadNext();
  },
  { rootMargin: "400px" },
);

function loadNext() {
  for (const holder of wanted) {
    if (loading >= AT_ONCE) return;
    wanted.delete(holder);
    if (!holder.isConnected) continue;
    near.unobserve(holder);
    loading++;
    loaders
      .get(holder)?.()
      .finally(() => {
        loading--;
        loadNext();
      });
  }
}

/** @param {Blob} jpeg */
export async function imageOf(jpeg) {
  const image = make("img", { alt: "", draggable: false, src: URL.createObjectURL(jpeg) });
  await image.decode().finally(() => URL.revokeObjectURL(image.src));
  return image;
}

/**
 * What the index knows of a picture that cannot be shown: the mean colours of its finest quadrants.
 * @param {string} key
 */
async function sketch(key) {
  const feature = colourFeature();
  if (!feature) return "";
  /** @type {import("./api.js").Described} */
  const { descriptor } = await ask("get", { key });
  if (!(feature.name in descriptor)) return "";
  const level = Math.max(...feature.levels);
  const side = 2 ** level;
  const leaves = descriptor[feature.name].slice(-side * side * feature.dims);
  const canvas = make("canvas", { width: side, height: side });
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  for (let leaf = 0; leaf < side * side; leaf++) {
    const [x, y] = boxOf(leaf.toString(4).padStart(level + 1, "0"));
    context.fillStyle = `rgb(${leaves.slice(leaf * feature.dims, leaf * feature.dims + 3)})`;
    context.fillRect(x * side, y * side, 1, 1);
  }
  return canvas;
}

/**
 * @param {HTMLElement} holder
 * @param {import("./api.js").Stored} record
 * @param {number} size
 */
export async function loadThumbnail(holder, record, size) {
  const { key, width } = record;
  loaders.set(holder, () => loadThumbnail(holder, record, size));
  filledAt.set(holder, status.version);
  holder.title = "";
  try {
    // A record without a size was imported as numbers, and has no file to ask for.
    const jpeg = width ? await (await request("thumbnail", { key, size: String(size) })).blob() : null;
    holder.replaceChildren(jpeg ? await imageOf(jpeg) : await sketch(key));
  } catch (error) {
    const code = error instanceof Refusal ? error.status : 0;
    const label = code === 404 ? "No file" : code === 410 ? "File gone or changed" : "No preview";
    if (code === 0 || code >= 500) filledAt.set(holder, NaN);
    holder.title = sentence(error);
    holder.replaceChildren(await sketch(key).catch(() => ""), make("span", { className: "absent" }, label));
  }
  holder.classList.add("loaded");
}

/**
 * @param {import("./api.js").Stored} record
 * @param {number} size
 */
export function thumbnail(record, size) {
  const holder = make("div", { className: "thumbnail" });
  loaders.set(holder, () => loadThumbnail(holder, record, size));
  near.observe(holder);
  return holder;
}

/** Fetches again, once they are in view, those that failed or that a commit may have changed. */
export function refreshThumbnails() {
  for (const holder of document.querySelectorAll(".thumbnail.loaded")) {
    if (filledAt.has(holder) && filledAt.get(holder) !== status.version) near.observe(holder);
  }
}

/**
 * Gives an element a picture's shape, within what a row of cards can hold.
 * @param {HTMLElement} element
 * @param {{width: number, height: number}} size
 */
export function shape(element, { width, height }) {
  element.style.setProperty("--ratio", String(width ? Math.max(0.4, Math.min(3, width / height)) : 1));
  return element;
}

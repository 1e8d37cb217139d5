// Building the page. Text enters it only as text nodes and attributes, never as markup.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {...(Node | string)} children
 */
export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return /** @type {HTMLElementTagNameMap[Tag]} */ (element);
}

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {string} id */
export const inputById = (id) => /** @type {HTMLInputElement} */ (byId(id));

/**
 * Replaces the children. Those that stay are not moved needlessly, and keep the focus.
 * @param {HTMLElement} parent
 * @param {HTMLElement[]} children
 */
export function fill(parent, children) {
  if (
    children.length === parent.children.length &&
    children.every((child, i) => child === parent.children[i])
  )
    return;
  const focused = document.activeElement;
  parent.replaceChildren(...children);
  if (focused instanceof HTMLElement && parent.contains(focused)) focused.focus({ preventScroll: true });
}

/**
 * Lays an element over a part of its parent.
 * @param {HTMLElement} element
 * @param {import("./api.js").Box} box
 */
export function place(element, box) {
  const [left, top, width, height] = box.map((share) => `${100 * share}%`);
  Object.assign(element.style, { left, top, width, height });
  return element;
}

/**
 * What stands where there is nothing else to show.
 * @param {string} title
 * @param {...(Node | string)} text
 */
export const notice = (title, ...text) =>
  make("div", { className: "notice" }, make("h2", {}, title), make("p", {}, ...text));

/**
 * @param {string} title
 * @param {unknown} error
 * @param {() => void} [retry]
 */
export function failure(title, error, retry) {
  const element = notice(title, sentence(error));
  element.classList.add("failure");
  element.role = "alert";
  if (retry) element.append(make("button", { onclick: retry }, "Try again"));
  return element;
}

/** @param {unknown} error */
export function sentence(error) {
  const message = error instanceof Error ? error.message : String(error);
  return `${message.charAt(0).toUpperCase()}${message.slice(1)}.`;
}

/** @param {number} count */
export const digits = (count) => count.toLocaleString("en");

/**
 * @param {number} count
 * @param {string} one
 */
export const counted = (count, one, many = `${one}s`) => `${digits(count)} ${count === 1 ? one : many}`;

/** @param {number} bytes */
export function fileSize(bytes) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(bytes, 1)) / 10));
  return `${(bytes / 1024 ** power).toFixed(power ? 1 : 0)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/**
 * A key with its control characters spelled out, so that none can hide or reorder a part of it.
 * @param {string} key
 */
export const legible = (key) =>
  key.replace(/[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu, (c) => `\\u{${c.charCodeAt(0).toString(16)}}`);

/** @param {string} key */
export const baseName = (key) => legible(key.split(/[/\\](?!x[0-9a-f]{2})/).pop() || key);

/**
 * Presses a "show more" button whenever it comes near the screen.
 * @param {HTMLElement} button
 * @returns {() => void} Looks again, for when the button may not have moved out of reach.
 */
export function pressWhenNear(button) {
  const near = new IntersectionObserver((seen) => seen.at(-1)?.isIntersecting && button.click(), {
    rootMargin: "600px",
  });
  return () => {
    near.unobserve(button);
    near.observe(button);
  };
}

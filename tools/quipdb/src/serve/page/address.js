// The page's state, all of which is in the address. Its names are the API's, and `view`, `group`,
// `upload` and `grid`.

/** @typedef {Record<string, string | null>} Changes A null removes the name. */

export const SWITCHES = ["translate", "rotate", "mirror", "sub-image", "crop", "copies"];
/** These compare the whole query, so they go with no region and with none of the others. */
export const WHOLE = ["sub-image", "crop", "copies"];

export const current = () => new URLSearchParams(location.hash.slice(1));

/** @param {URLSearchParams} state */
export const hasExample = (state) => ["key", "upload", "paint"].some((name) => state.has(name));

/** @param {string[]} names */
export const without = (...names) => Object.fromEntries(names.map((name) => [name, null]));

/** @param {Changes} changes */
export function link(changes, state = current()) {
  for (const [name, value] of Object.entries(changes)) {
    if (value === null) state.delete(name);
    else state.set(name, value);
  }
  if (!state.get("region") && !state.has("paint")) state.delete("translate");
  return `#${state}`.replaceAll("%2F", "/").replaceAll("%2C", ",");
}

/**
 * The changes that make another picture the query. Turns and mirrors stay as they are.
 * @param {Changes} example
 */
export const withExample = (example) => ({
  ...without("view", "group", "key", "upload", "paint", "region", "k"),
  ...example,
});

/**
 * @param {Changes} changes
 * @param {boolean} replace Whether Back skips the present state, as it should in the middle of a drag.
 */
export function go(changes, replace = false) {
  const address = link(changes);
  if (address === link({})) return false;
  history[replace ? "replaceState" : "pushState"](null, "", address);
  dispatchEvent(new HashChangeEvent("hashchange"));
  return true;
}

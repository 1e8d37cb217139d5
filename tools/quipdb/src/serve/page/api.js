// Requests to the server, and the shapes of its answers.

/**
 * @typedef {[x: number, y: number, width: number, height: number]} Box
 * @typedef {{key: string, width: number, height: number}} Stored
 * @typedef {Stored & {distance: number, box: Box, transform: string, query_box?: Box} & Verdict} Match
 * @typedef {{match?: string, confirmed?: boolean}} Verdict
 * @typedef {{plan: string, images: number, placements: number, stages: {name: string, images: number}[]}} Explanation
 * @typedef {{matches: Match[], seconds: number, explanation?: Explanation, least_crop?: number}} Found
 * @typedef {{width: number, height: number, descriptor: Record<string, number[]>}} Described
 * @typedef {Stored & {match: string, bytes: number, why?: string, box?: Box}} Member
 * @typedef {{keep: string, why: string, copies: Member[], versions: Member[]} & Sizes} Group
 * @typedef {{width: number, height: number, bytes: number, spare_bytes: number}} Sizes
 * @typedef {{groups: Group[], left_out: {key: string, problem: string}[]}} Duplicates
 * @typedef {{stage: string, done: number, total: number}} Step
 * @typedef {{name: string, dims: number, levels: number[]}} Feature
 * @typedef {object} Status
 * @property {number} images
 * @property {number} version
 * @property {Feature[]} features
 * @property {string} default_feature
 * @property {{ingest: (Step & {failed: number, problem: string | null}) | null, duplicates: Step | null}} activity
 * @property {{results: number, upload_bytes: number}} limits
 * @typedef {{body?: Blob, signal?: AbortSignal}} Options
 */

const TOKEN = "quipdb-token";

export class Refusal extends Error {
  /**
   * @param {number} status 0 if there was no answer.
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/**
 * Unlike a cookie, this storage belongs to one port, and it lets bookmarks do without the token.
 * @param {string} token
 */
export const keepToken = (token) => localStorage.setItem(TOKEN, token);

/**
 * A GET, or with a body a POST.
 * @param {string} route
 * @param {Record<string, string>} params
 * @param {Options} options
 */
export async function request(route, params = {}, { body, signal } = {}) {
  const headers = { Authorization: `Bearer ${encodeURIComponent(localStorage.getItem(TOKEN) ?? "")}` };
  const method = body ? "POST" : "GET";
  const response = await fetch(`api/${route}?${new URLSearchParams(params)}`, {
    method,
    headers,
    body,
    signal,
  }).catch(() => Promise.reject(new Refusal(0, "the server does not answer")));
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({ error: response.statusText }));
  throw new Refusal(response.status, error);
}

/**
 * @template Answer
 * @param {string} route
 * @param {Record<string, string>} [params]
 * @param {Options} [options]
 * @returns {Promise<Answer>}
 */
export const ask = async (route, params, options) => (await request(route, params, options)).json();

/** Returns a function that starts a new piece of work, and calls off the one before. */
export function latestOnly() {
  let controller = new AbortController();
  return () => {
    controller.abort();
    controller = new AbortController();
    return controller.signal;
  };
}

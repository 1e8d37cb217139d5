// Pictures that are chosen, dropped or pasted. They last as long as the tab, so Back works for them too.

import { go, withExample } from "./address.js";
import { ask, request } from "./api.js";
import { byId, fileSize, inputById } from "./dom.js";
import { status } from "./status.js";
import { LARGE } from "./thumbnails.js";

/**
 * @typedef {object} Upload
 * @property {string} name
 * @property {Blob} picture
 * @property {() => Promise<import("./api.js").Described>} describe Decodes it once, for any number of searches.
 * @property {() => Promise<Blob>} preview The server renders it, since browsers cannot show every format.
 */

/** @type {Map<string, Upload>} */
const uploads = new Map();

/** @param {string} id */
export const uploadOf = (id) => uploads.get(id);

/**
 * Remembers a success, and tries again after a failure.
 * @template Value
 * @param {() => Promise<Value>} work
 */
function once(work) {
  /** @type {Promise<Value> | undefined} */
  let outcome;
  return () => {
    outcome ??= work();
    outcome.catch(() => (outcome = undefined));
    return outcome;
  };
}

/** @param {File | undefined} file */
function search(file) {
  if (!file || !status) return;
  // Without its type: the server tells the format from the bytes, and would take JSON for a descriptor.
  const picture = file.slice();
  const options = () => {
    const most = status.limits.upload_bytes;
    if (file.size > most)
      throw new Error(`the file is ${fileSize(file.size)}, and the limit is ${fileSize(most)}`);
    return { body: picture };
  };
  const id = Math.random().toString(36).slice(2, 10);
  uploads.set(id, {
    name: file.name,
    picture,
    describe: once(async () => ask("describe", {}, options())),
    preview: once(async () => (await request("preview", { size: String(LARGE) }, options())).blob()),
  });
  go(withExample({ upload: id }));
}

const chooser = inputById("file");
export const choosePicture = () => chooser.click();
byId("choose").addEventListener("click", choosePicture);
chooser.addEventListener("change", () => {
  search(chooser.files?.[0]);
  chooser.value = "";
});

addEventListener("paste", (event) => search(event.clipboardData?.files[0]));

const curtain = byId("drop");
addEventListener("dragenter", (event) => (curtain.hidden = !event.dataTransfer?.types.includes("Files")));
curtain.addEventListener("dragleave", () => (curtain.hidden = true));
addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => {
  event.preventDefault();
  curtain.hidden = true;
  search(event.dataTransfer?.files[0]);
});

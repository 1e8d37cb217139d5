// How many pictures each stage of a search left.

import { byId, counted, digits, make } from "./dom.js";

const STAGES = ["Index lines", "Top level", "Middle levels", "Finest cells"];

/** @param {import("./api.js").Explanation | undefined} explanation */
export function showFunnel(explanation) {
  byId("funnel").hidden = !explanation;
  if (!explanation) return;
  const { plan, images, placements, stages } = explanation;
  const all = images * placements;
  const rows = [{ name: "", images: all }, ...stages].map(({ name, images: left }, index) => {
    const bar = make("span", { className: "bar" });
    // A square root keeps the last stages visible, which often leave one in a thousand.
    bar.style.width = `${100 * Math.sqrt(left / Math.max(all, 1))}%`;
    const label = make("span", { title: name && `Stage ${name}` }, index ? STAGES[index - 1] : "All");
    return make("li", {}, label, make("span", { className: "track" }, bar), make("b", {}, digits(left)));
  });
  byId("stages").replaceChildren(...rows);
  const ways = placements > 1 ? `, each in ${placements} placements` : "";
  byId("plan").textContent =
    `${counted(images, "picture")}${ways}, ${plan === "scan" ? "by a scan" : "through the index"}`;
}

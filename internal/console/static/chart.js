import { h, svg } from "./dom.js";
import { historyMs, pollMs } from "./live.js";
import { roughly, span } from "./words.js";

const width = 600;
const height = 120;

/** The least round number above a value. @param {number} value */
function ceiling(value) {
  const power = 10 ** Math.floor(Math.log10(Math.max(value, 1)));
  return power * ([2, 4, 6, 8].find((step) => step * power > value) ?? 10);
}

/**
 * A headline figure over its recent history.
 * @param {string} title @param {string} figure @param {string} unit
 * @param {{at: number, value: number}[]} points oldest first
 */
export function chart(title, figure, unit, points) {
  const now = points.at(-1)?.at ?? 0;
  const shownMs = Math.min(Math.max(Math.round((now - (points[0]?.at ?? 0)) / 60_000), 1) * 60_000, historyMs);
  const peak = Math.max(0, ...points.map((point) => point.value));
  const top = ceiling(peak);

  // The line breaks where nothing was measured.
  /** @type {[number, number][][]} */
  const runs = [];
  points.forEach(({ at, value }, i) => {
    if (i === 0 || at - points[i - 1].at > 5 * pollMs) runs.push([]);
    runs.at(-1)?.push([Math.round(width * (1 - (now - at) / shownMs)), Math.round(height * (1 - value / top) * 10) / 10]);
  });
  const line = runs.map((run) => `M${run[0]}L${run.join(" ")}`).join("");
  const area = runs.map((run) => `M${run[0][0]},${height}L${run.join(" ")}V${height}Z`).join("");

  const label = `${title} in the last ${span(shownMs)}: at most ${roughly(peak)}`;
  return h("section", { class: `card chart ${title.toLowerCase()}`, "aria-label": title },
    h("h2", {}, title),
    h("p", { class: "figure" }, h("strong", {}, figure), " ", unit),
    h("div", { class: "plot" },
      svg("svg", { viewBox: `0 0 ${width} ${height}`, preserveAspectRatio: "none", role: "img", "aria-label": label },
        svg("path", { class: "grid", d: [0.5, height / 2, height - 0.5].map((y) => `M0,${y}H${width}`).join("") }),
        svg("path", { class: "area", d: area }),
        svg("path", { class: "line", d: line })),
      h("div", { class: "scale", "aria-hidden": true }, [top, top / 2, 0].map((value) => h("span", {}, roughly(value)))),
      h("div", { class: "times", "aria-hidden": true }, h("span", {}, `${span(shownMs)} ago`), h("span", {}, "now"))));
}

// Spells numbers, sizes and times.

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const rough = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const calendar = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

export const number = whole.format;
export const roughly = rough.format;
export const date = calendar.format;

/** @param {number} n @param {string} noun @param {string} plural */
export const count = (n, noun, plural = noun + "s") => `${number(n)} ${n === 1 ? noun : plural}`;

/** @param {number} bytes */
export function size(bytes) {
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), 4);
  const amount = bytes / 1024 ** power;
  return `${amount.toFixed(power > 0 && amount < 10 ? 1 : 0)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/** @type {[string, number][]} */
const units = [["d", 86_400_000], ["h", 3_600_000], ["m", 60_000], ["s", 1000]];

/** A duration in its two largest units. @param {number} ms */
export function span(ms) {
  const first = units.findIndex(([, length]) => ms >= length);
  if (first < 0) return "<1s";
  const [[name, length], smaller] = units.slice(first);
  const rest = smaller ? Math.floor((ms % length) / smaller[1]) : 0;
  return Math.floor(ms / length) + name + (rest ? ` ${rest}${smaller[0]}` : "");
}

/** @param {number} at */
export function relative(at) {
  const ahead = at - Date.now();
  return Math.abs(ahead) < 1000 ? "just now" : ahead > 0 ? `in ${span(ahead)}` : `${span(-ahead)} ago`;
}

/** @param {string} id */
export const lane = (id) => id || "(main)";

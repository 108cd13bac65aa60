import { PostludeError } from "./errors.js";

const maxDepth = 1000;

/** Refuses what JSON.stringify would silently change. An object's undefined members count as absent. */
export function assertJson(value: unknown, code = "INVALID_INPUT", operation?: string, depth = 0): void {
  if (value === null || typeof value === "string" || typeof value === "boolean" || Number.isFinite(value)) return;
  const plain = typeof value === "object" && (Array.isArray(value) || [Object.prototype, null].includes(Object.getPrototypeOf(value)));
  if (!plain || depth > maxDepth) {
    const what = plain ? "a cycle" : typeof value === "number" ? value : Object.prototype.toString.call(value).slice("[object ".length, -1);
    throw new PostludeError(code, `the value holds ${what}, which JSON cannot carry: use plain objects, arrays, strings, finite numbers, booleans and null`, operation);
  }
  for (const item of Array.isArray(value) ? value : Object.values(value).filter((member) => member !== undefined)) {
    assertJson(item, code, operation, depth + 1);
  }
}

// Asks for the status while the page is in view, and remembers enough of it for the charts.
import { call, signedIn } from "./api.js";
import { part, update } from "./dom.js";

export const pollMs = 2000;
export const historyMs = 10 * 60_000;

/** @typedef {{at: number, backlog: number, rate?: number}} Sample the rate is of claims processed, each second */

export const live = {
  /** @type {Wire["Status"] | undefined} */
  status: undefined,
  /** @type {Sample[]} */
  samples: [],
  /** Has an event "status" for each new one. */
  changes: new EventTarget(),
};

/** @param {Wire["Status"]} status @param {(consumer: Wire["ConsumerStatus"]) => number} amount */
export const total = (status, amount) => status.consumers.reduce((sum, consumer) => sum + amount(consumer), 0);

/** @type {Map<string, number>} as of the last sample */
let processed = new Map();

/** @param {Wire["Status"]} status */
function sample(status) {
  const at = Date.now();
  const last = live.samples.at(-1);
  if (last && at - last.at < pollMs / 2) return; // too short a time for a fair rate
  // Consumers come and go, so each is compared with itself.
  const done = total(status, (c) => Math.max(c.processed - (processed.get(c.consumerId) ?? c.processed), 0));
  processed = new Map(status.consumers.map((c) => [c.consumerId, c.processed]));
  live.samples = live.samples.filter((old) => old.at > at - historyMs);
  live.samples.push({ at, backlog: total(status, (c) => c.pending), rate: last && (done * 1000) / (at - last.at) });
}

let asked = 0;

export async function refresh() {
  const pulse = part("#pulse");
  const turn = ++asked;
  try {
    /** @type {Wire["Status"]} */
    const status = await call("GET", "status", { signal: AbortSignal.timeout(10_000) });
    if (turn < asked && live.status) return; // a later answer is on its way
    sample((live.status = status));
    live.changes.dispatchEvent(new Event("status"));
    pulse.className = "good";
    update(pulse, "Live");
  } catch (error) {
    pulse.className = "bad";
    update(pulse, "Reconnecting");
    throw error;
  }
}

/** Runs a task again and again while the page is in view. @param {number} ms @param {() => Promise<unknown>} task @param {AbortSignal} [signal] */
export async function repeat(ms, task, signal) {
  while (!signal?.aborted) {
    if (signedIn() && !document.hidden) await task().catch(() => {}); // the pulse shows an outage
    await new Promise((resolve) => setTimeout(resolve, ms));
  }
}

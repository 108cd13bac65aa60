import { setTimeout } from "node:timers/promises";

/** The longest delay that a timer takes. Node runs a longer one at once. */
export const timerLimit = (ms: number) => Math.min(ms, 2 ** 31 - 1);

/** Waits, but no longer than until the signal. */
export const sleep = (ms: number, signal?: AbortSignal) => setTimeout(timerLimit(ms), undefined, { signal }).catch(() => {});

/** Pauses that double, with jitter. */
export class Backoff {
  #ceilingMs = 0;

  next(): number {
    this.#ceilingMs = Math.min(Math.max(2 * this.#ceilingMs, 25), 1000);
    return (this.#ceilingMs * (1 + Math.random())) / 2;
  }

  wait(signal?: AbortSignal): Promise<void> {
    return sleep(this.next(), signal);
  }

  reset(): void {
    this.#ceilingMs = 0;
  }
}

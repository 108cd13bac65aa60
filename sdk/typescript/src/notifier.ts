import { sleep } from "./backoff.js";
import type { Claims } from "./claims.js";
import { type Context, finishBeforeStop } from "./context.js";
import { transient } from "./errors.js";
import type { Wire } from "./wire.js";

export type WorkCallback = (notice: Wire["Notice"]) => unknown;

const sweepMs = 1000;
const idleCheckMs = 50;

/** Tells a plugin that there is work, one call at a time for each effect kind. */
export class Notifier {
  readonly #calling = new Map<string, { again: boolean }>();

  constructor(
    private readonly context: Context,
    private readonly claims: Claims,
    private readonly callback: () => WorkCallback | undefined,
  ) {}

  async followNotices(): Promise<void> {
    const { client, stopping } = this.context;
    for await (const { effectKind } of client.follow<Wire["Notice"]>("/v1/notices", stopping)) this.#notify(effectKind);
  }

  /** Reminds the plugin of work that it has left waiting. With untilIdle it returns once there is none. */
  async sweep(untilIdle: boolean): Promise<void> {
    const { client, stopping, unfinished } = this.context;
    for (let reminded = performance.now(); !stopping.aborted; await sleep(untilIdle ? idleCheckMs : sweepMs, stopping)) {
      const consumers = await client.attempt<Wire["Self"]>({ path: "/v1/self", signal: stopping }).then(
        (self) => self.consumers,
        (error) => (transient(error) || stopping.aborted ? undefined : Promise.reject(error)),
      );
      const waiting = consumers?.filter((c) => c.pending > c.withheld && c.enabled && !c.paused) ?? [];
      if (untilIdle && consumers?.every((c) => c.leased === 0) && waiting.length + unfinished.size === 0 && !this.claims.busy) return;
      if (performance.now() - reminded < sweepMs - idleCheckMs) continue;
      reminded = performance.now();
      for (const { effectKind } of waiting) this.#notify(effectKind);
    }
  }

  #notify(effectKind: string): void {
    const calling = this.#calling.get(effectKind);
    if (calling) calling.again = true;
    else finishBeforeStop(this.context, this.#callWhileBusy(effectKind));
  }

  // A callback may take a few claims and return, and no notice comes for those that it leaves.
  async #callWhileBusy(effectKind: string): Promise<void> {
    const state = { again: true };
    this.#calling.set(effectKind, state);
    while (state.again && !this.context.stopping.aborted) {
      const before = this.claims.leased.get(effectKind);
      state.again = false;
      try {
        await this.callback()?.({ effectKind });
        state.again ||= this.claims.leased.get(effectKind) !== before;
      } catch (error) {
        this.context.log.error("onSessionWorkAvailable failed", { error });
      }
    }
    this.#calling.delete(effectKind);
  }
}

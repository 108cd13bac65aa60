import { Backoff } from "../backoff.js";
import { type Context, finishBeforeStop } from "../context.js";
import { transient } from "../errors.js";
import type { Wire } from "../wire.js";
import { Delivery, type DispatchResult, type IngressLifecycle, longPoll } from "./delivery.js";
import { type ClaimedEvent, type IngressEvent, type IngressQueue, ownerId } from "./queue.js";

export interface DrainOptions<Payload> extends Pick<Wire["QueueArguments"], "ownerId" | "orderBy"> {
  /** Default: the queue of accountId. */
  queue?: IngressQueue<Payload>;
  accountId?: string;
  /** Returning nothing completes the event, and a throw applies the failure rules. */
  dispatchClaimedEvent(event: ClaimedEvent<Payload>, lifecycle: IngressLifecycle): DispatchResult | Promise<DispatchResult>;
  /** Names an error that no retry can cure. */
  resolveNonRetryableFailure?(error: unknown): { reason: string; message?: string } | null | undefined;
  /** Says whether an event that waits makes pointless the one that holds its lane, which then counts as completed. */
  shouldSupersedePending?(waiting: IngressEvent<Payload>, held: ClaimedEvent<Payload>): boolean | Promise<boolean>;
  retryPolicy?: Wire["RetryPolicy"];
  /** How many events are held at once. Default 32. */
  startLimit?: number;
  /** How soon an event comes back if this process dies. Default 30 seconds. */
  claimLeaseMs?: number;
  /** Fails an event that has gone this long without being adopted. Default 5 minutes. */
  adoptionStallTimeoutMs?: number;
  /** Whether a deferred event keeps its lane. Default: hold. */
  deferredLaneOccupancy?: "hold" | "release";
}

export type DrainSettings<Payload> = DrainOptions<Payload> &
  Required<Pick<DrainOptions<Payload>, "queue" | "retryPolicy" | "startLimit" | "claimLeaseMs" | "adoptionStallTimeoutMs">>;

/** Hands a queue's events to a handler. The gateway gives out one of a lane at a time, however many processes drain. */
export class IngressDrain<Payload> {
  readonly queue: IngressQueue<Payload>;
  readonly #context: Context;
  readonly #settings: DrainSettings<Payload>;
  readonly #held = new Set<Delivery<Payload>>();
  readonly #disposal = new AbortController();
  #reserved = 0; // places that passes under way may fill
  #onFreePlace = () => {};

  constructor(context: Context, queue: IngressQueue<Payload>, options: DrainOptions<Payload>) {
    const { retryPolicy = {}, startLimit = 32, claimLeaseMs = 30_000, adoptionStallTimeoutMs = 300_000 } = options;
    if (!(startLimit >= 1 && claimLeaseMs >= 1 && adoptionStallTimeoutMs >= 1)) throw new RangeError("startLimit, claimLeaseMs and adoptionStallTimeoutMs must be at least 1");
    this.queue = queue;
    this.#context = context;
    this.#settings = { ...options, queue, retryPolicy, startLimit, claimLeaseMs, adoptionStallTimeoutMs };
    context.stopping.addEventListener("abort", () => this.dispose(), { signal: this.#disposal.signal });
    if (context.stopping.aborted) this.dispose();
  }

  get #freePlaces(): number {
    return this.#settings.startLimit - this.#held.size - this.#reserved;
  }

  /** Takes back lapsed claims, and starts the first event of free lanes. It does not wait for the handlers. */
  async drainOnce({ shouldStop }: { shouldStop?: () => boolean } = {}): Promise<{ started: number }> {
    const limit = this.#freePlaces;
    if (limit === 0 || this.#disposal.signal.aborted || shouldStop?.()) return { started: 0 };
    const { orderBy, claimLeaseMs: leaseMs, retryPolicy: retry, ownerId: owner = ownerId } = this.#settings;
    this.#reserved += limit;
    const pass = this.queue.handle
      .value<ClaimedEvent<Payload>[]>("take", { options: { limit, orderBy, leaseMs, retry, ownerId: owner } })
      .finally(() => (this.#reserved -= limit))
      .then(async (events) => {
        if (!this.#disposal.signal.aborted) return { started: events.map((event) => this.#start(event)).length };
        await Promise.all(events.map((event) => this.queue.release(event, { recordAttempt: false })));
        return { started: 0 };
      });
    return finishBeforeStop(this.#context, pass).finally(() => this.#onFreePlace());
  }

  #start(event: ClaimedEvent<Payload>): void {
    const delivery = new Delivery(event, this.#settings, this.#context.log);
    this.#held.add(delivery);
    finishBeforeStop(this.#context, delivery.returned);
    finishBeforeStop(this.#context, delivery.settled.then(() => {
      this.#held.delete(delivery);
      this.#onFreePlace();
    }));
  }

  /** Drains through any outage, until dispose or, with untilIdle, until no event is pending or claimed. */
  async run({ untilIdle = false } = {}): Promise<void> {
    const { signal } = this.#disposal;
    const wait = { ...this.queue.handle.request("wait", { options: { ...longPoll, untilIdle } }), signal };
    for (const pause = new Backoff(); !signal.aborted; ) {
      try {
        if (this.#freePlaces === 0) {
          await new Promise<void>((resolve) => (this.#onFreePlace = resolve));
        } else if ((await this.drainOnce()).started === 0) {
          const { value: status } = await this.queue.handle.client.attempt<Wire["StateAnswer"]>(wait);
          if (status === "idle" && untilIdle) break;
          if (status !== "ready") await pause.wait(signal); // a gateway that is stopping answers at once
        }
        pause.reset();
      } catch (error) {
        if (!signal.aborted && !transient(error)) throw error;
        await pause.wait(signal);
      }
    }
    await this.waitForIdle();
  }

  activeLaneKeys = () => new Set([...this.#held].map(({ event }) => event.laneKey ?? event.id));

  /** Resolves once this drain holds no event. */
  async waitForIdle(): Promise<void> {
    for (const delivery of this.#held) await delivery.settled;
  }

  /** Stops the drain, aborts the handlers of unadopted events, and gives those back with no attempt used. */
  dispose(): void {
    this.#disposal.abort();
    for (const delivery of this.#held) delivery.cancel();
  }
}

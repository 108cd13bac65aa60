import { Backoff, sleep, timerLimit } from "../backoff.js";
import { PostludeError, messageOf } from "../errors.js";
import { keepLease } from "../lease.js";
import type { Logger } from "../logging.js";
import type { Wire } from "../wire.js";
import type { DrainSettings } from "./drain.js";
import { type ClaimedEvent, refOf } from "./queue.js";

export type DispatchResult = { kind: "completed" | "deferred" } | { kind: "failed-retryable"; error?: unknown } | void;

/** How a handler says what has become of its event. The first ending decides. */
export interface IngressLifecycle {
  /** Aborts when the event is taken from the handler. */
  abortSignal: AbortSignal;
  /** Completes the event now and frees its lane, while the handler runs on. If it throws, the work must not go ahead. */
  onAdopted(): Promise<void>;
  /** Keeps the event claimed after the handler returns. */
  onDeferred(): void;
  /** Starts the stall timeout afresh. */
  onDeferredHeartbeat(): void;
  /** Stops the stall timeout. */
  onAdoptionFinalizing(): void;
  onFailed(error: unknown): Promise<void>;
  /** Gives the event back with no attempt used. */
  onCancelled(): Promise<void>;
  /** Gives the event back. It uses an attempt, but never makes a dead letter. */
  onAbandoned(): Promise<void>;
}

type Settlement = [method: string, options: Wire["QueueArguments"]];
const completion: Settlement = ["complete", { repeatable: true }];
const givenBack: Settlement = ["release", { recordAttempt: false }];

// A handler that is stopping does not run beside the lane's next, and one that is hung blocks nothing.
const abortGraceMs = 5000;
export const longPoll = { waitMs: 30_000 };

/** One claimed event, from its dispatch to its settlement. */
export class Delivery<Payload> {
  /** Resolves once the event is settled or lost. */
  readonly settled: Promise<void>;
  /** Resolves once the handler has returned. */
  readonly returned: Promise<void>;
  readonly #handler = new AbortController();
  readonly #watch = new AbortController();
  readonly #stopRenewing: () => void;
  #stall: NodeJS.Timeout | undefined;
  #ending: Promise<boolean> | undefined;
  #markSettled = () => {};
  #deferred = false;

  constructor(
    readonly event: ClaimedEvent<Payload>,
    private readonly settings: DrainSettings<Payload>,
    private readonly log: Logger,
  ) {
    const { handle } = settings.queue;
    this.settled = new Promise((resolve) => (this.#markSettled = resolve));
    this.#stall = setTimeout(() => this.#takeAway("guillotined", "the event was not adopted in time"), timerLimit(settings.adoptionStallTimeoutMs));
    this.#stopRenewing = keepLease(handle.client, handle.request("renew", refOf(event)), settings.claimLeaseMs, () => this.#takeAway("reclaimed", "the event's claim is lost"));
    if (settings.shouldSupersedePending && event.laneKey) void this.#watchLane();
    this.returned = this.#dispatch();
  }

  /** Aborts the handler, and gives the event back with no attempt used. */
  cancel(): void {
    this.#takeAway("CLOSED", "the drain is stopping");
  }

  async #dispatch(): Promise<void> {
    try {
      const result = await this.settings.dispatchClaimedEvent(this.event, this.#lifecycle());
      if (result?.kind === "failed-retryable") throw result.error ?? new Error("failed-retryable");
      if (result?.kind === "deferred") this.#defer();
      else if (result || !this.#deferred) void this.#end(() => completion);
    } catch (error) {
      void this.#end(() => this.#failure(error));
    }
  }

  #lifecycle(): IngressLifecycle {
    const { signal } = this.#handler;
    const ending = (settlement: (error?: unknown) => Settlement) => async (error?: unknown) => {
      if (!signal.aborted) await this.#end(() => settlement(error));
    };
    return {
      abortSignal: signal,
      onAdopted: async () => {
        signal.throwIfAborted();
        if (!(await this.#end(() => completion))) throw new PostludeError("reclaimed", "the event is no longer this handler's");
      },
      onDeferred: () => this.#defer(),
      onDeferredHeartbeat: () => void this.#stall?.refresh(),
      onAdoptionFinalizing: () => this.#stopStall(),
      onFailed: ending((error) => this.#failure(error)),
      onCancelled: ending(() => givenBack),
      onAbandoned: ending(() => ["release", { lastError: "turn-abandoned", retry: { ...this.settings.retryPolicy, maxAttempts: Number.MAX_SAFE_INTEGER } }]),
    };
  }

  #stopStall(): void {
    clearTimeout(this.#stall);
    this.#stall = undefined;
  }

  #defer(): void {
    this.#deferred = true;
    if (this.settings.deferredLaneOccupancy !== "release") return;
    this.settings.queue.handle
      .send("refreshClaim", { ...refOf(this.event), options: { freeLane: true } })
      .catch((error) => this.log.warn("an event's lane could not be freed", { event: this.event.id, error }));
  }

  #failure(error: unknown): Settlement {
    const fatal = this.settings.resolveNonRetryableFailure?.(error);
    return fatal ? ["fail", fatal] : ["release", { lastError: messageOf(error), retry: this.settings.retryPolicy }];
  }

  #takeAway(code: "guillotined" | "superseded" | "reclaimed" | "CLOSED", message: string): void {
    if (this.#ending) return;
    const cause = new PostludeError(code, message);
    void this.#end(async () => {
      await Promise.race([this.returned, sleep(abortGraceMs, this.#watch.signal)]);
      return code === "superseded" ? completion : code === "guillotined" ? this.#failure(cause) : givenBack;
    });
    this.#handler.abort(cause);
  }

  /** Settles the event, unless that has begun. Resolves to whether it was completed. */
  #end(choose: () => Settlement | Promise<Settlement>): Promise<boolean> {
    return (this.#ending ??= this.#settle(choose));
  }

  async #settle(choose: () => Settlement | Promise<Settlement>): Promise<boolean> {
    this.#stopStall();
    try {
      const [method, options] = await choose();
      // The claim's token makes repeating safe, so this outlasts any outage.
      const { value } = await this.settings.queue.handle.send(method, { ...refOf(this.event), options }, true, Infinity);
      return value === true && method === "complete";
    } catch (error) {
      this.log.warn("an event could not be settled", { event: this.event.id, error });
      return false;
    } finally {
      this.#stopRenewing();
      this.#watch.abort();
      this.#markSettled();
    }
  }

  /** Asks about the first events that wait behind this one, whenever more arrive. */
  async #watchLane(): Promise<void> {
    const { queue, orderBy, shouldSupersedePending } = this.settings;
    const { signal } = this.#watch;
    const { laneKey } = this.event;
    for (let arrivals = 0, pause = new Backoff(); !signal.aborted; await pause.wait(signal)) {
      try {
        const wait = queue.handle.request("wait", { options: { ...longPoll, laneKey, arrivals } });
        const { value } = await queue.handle.client.attempt<{ value: number }>({ ...wait, signal });
        for (const waiting of value === arrivals ? [] : await queue.listPending({ laneKey, orderBy })) {
          if (await shouldSupersedePending!(waiting, this.event)) return this.#takeAway("superseded", "a later event has superseded this one");
        }
        arrivals = value;
        pause.reset();
      } catch (error) {
        if (!signal.aborted) this.log.warn("cannot tell whether an event is superseded", { event: this.event.id, error });
      }
    }
  }
}

import { hostname } from "node:os";
import { setImmediate } from "node:timers/promises";
import { timerLimit } from "./backoff.js";
import { Batcher, type Waiter, maxBatch } from "./batcher.js";
import type { Client } from "./client.js";
import { PostludeError, codeOf, messageOf } from "./errors.js";
import { assertJson } from "./json.js";
import { keepLease } from "./lease.js";
import { Transcript, type View } from "./transcript.js";
import type { Wire } from "./wire.js";

export interface ClaimOptions extends Pick<Wire["ClaimRequest"], "effectKind" | "subCursor" | "laneId" | "leaseMs" | "waitMs"> {
  /** Ignored: a call gives one claim. Concurrent calls share a request. */
  limit?: number;
  /** The view that the transcript gives by default. Default: full. */
  view?: View;
  /** When renewal stops, so that a claim that is never acked comes back. Default: an hour. */
  runLimitMs?: number;
}

export interface ClaimedSessionWork extends Omit<Wire["Claim"], "transcript" | "entries" | "outcome"> {
  outcome?: Wire["Session"]["outcome"];
  transcript: Transcript;
  /** Aborts when the claim is no longer this process's to work on. */
  readonly signal: AbortSignal;
}

export type SessionWorkResult =
  | { kind: "processed"; writes?: Wire["Write"][] }
  | { kind: "failed"; error: string; retryable: boolean }
  | { kind: "deferred"; retryAfterMs?: number; cooldown?: boolean };

const leaseOwner = `${hostname()}:${process.pid}`;

/** A plugin's claims, from lease to ack. */
export class Claims {
  /** How many leases each effect kind has had. */
  readonly leased = new Map<string, number>();
  readonly #acks: Batcher<Wire["Acked"]>;
  readonly #asking = new Map<string, Waiter<Wire["Claim"] | undefined>[]>(); // by request
  readonly #held = new Map<string, (why?: PostludeError) => void>();
  #calls = 0;

  constructor(
    private readonly client: Client,
    private readonly stopping: AbortSignal,
  ) {
    this.#acks = new Batcher(client, "/v1/batch/acks");
  }

  /** Whether a claim is held, or being asked for. */
  get busy(): boolean {
    return this.#held.size + this.#calls > 0;
  }

  async claim({ effectKind, subCursor, laneId, leaseMs, waitMs, view = "full", runLimitMs = 3_600_000 }: ClaimOptions = {}): Promise<ClaimedSessionWork | null> {
    const request = { effectKind, subCursor, laneId, leaseMs, waitMs, leaseOwner, inline: view };
    this.#calls++;
    try {
      const claim = await new Promise<Wire["Claim"] | undefined>((resolve, reject) => this.#ask(request, { resolve, reject }));
      return claim ? this.#hold(claim, view, runLimitMs) : null;
    } finally {
      this.#calls--;
    }
  }

  #ask(request: Wire["ClaimRequest"], waiter: Waiter<Wire["Claim"] | undefined>): void {
    const key = JSON.stringify(request);
    const joined = this.#asking.get(key);
    if (joined && joined.length < maxBatch) return void joined.push(waiter);
    const waiters = [waiter];
    this.#asking.set(key, waiters);
    void setImmediate().then(() => {
      this.#asking.delete(key);
      return this.#lease(request, waiters);
    });
  }

  // An answer may be short though there is more work, so only an empty one means none.
  async #lease(request: Wire["ClaimRequest"], waiters: Waiter<Wire["Claim"] | undefined>[]): Promise<void> {
    try {
      const until = performance.now() + (request.waitMs ?? 0);
      for (let { waitMs } = request; waiters.length > 0 && !this.stopping.aborted; waitMs = Math.max(Math.round(until - performance.now()), 0)) {
        // Leases whose answer was lost lapse whether or not the call is repeated.
        const options = { repeatable: true, silenceMs: timerLimit(60_000 + Math.max(waitMs ?? 0, 0)), signal: waitMs ? this.stopping : undefined };
        const { claims } = await this.client.post<Wire["Claims"]>("/v1/claims", { ...request, waitMs, limit: waiters.length }, options);
        if (claims.length === 0) break;
        waiters.splice(0, claims.length).forEach((waiter, i) => waiter.resolve(claims[i]));
      }
    } catch (error) {
      if (!this.stopping.aborted) for (const waiter of waiters) waiter.reject(error);
    }
    for (const waiter of waiters) waiter.resolve(undefined);
  }

  #hold(claim: Wire["Claim"], view: View, runLimitMs: number): ClaimedSessionWork {
    const controller = new AbortController();
    const end = (why?: PostludeError) => {
      stopRenewing();
      clearTimeout(limit);
      this.#held.delete(claim.claimId);
      if (why) controller.abort(why);
    };
    const renewal = { path: `/v1/claims/${claim.claimId}/renew`, body: "{}" };
    const stopRenewing = keepLease(this.client, renewal, claim.leaseMs, (cause) => end(new PostludeError("STALE_CLAIM", `the lease is lost: ${messageOf(cause)}`)));
    const limit = setTimeout(() => end(new PostludeError("RUN_LIMIT", `the claim was not acked within runLimitMs, ${runLimitMs}`)), timerLimit(runLimitMs));
    this.#held.set(claim.claimId, end);
    this.leased.set(claim.effectKind, (this.leased.get(claim.effectKind) ?? 0) + 1);
    const { entries: _, ...fields } = claim;
    return {
      ...fields,
      outcome: claim.outcome as ClaimedSessionWork["outcome"],
      transcript: new Transcript(this.client, claim, view),
      get signal() {
        return controller.signal;
      },
    };
  }

  /** Outlasts any outage. If the gateway refuses the result, the lease stands. */
  async ack(claimId: string, result: SessionWorkResult): Promise<Wire["Acked"]> {
    assertJson(result);
    try {
      const acked = await this.#acks.call(JSON.stringify({ ...result, claimId } satisfies Wire["ClaimAck"]), true, Infinity);
      this.#held.get(claimId)?.();
      return acked;
    } catch (error) {
      if (codeOf(error) === "STALE_CLAIM") this.#held.get(claimId)?.(error as PostludeError);
      throw error;
    }
  }

  /** Gives back every claim that is held, with no attempt used. */
  async releaseAll(): Promise<void> {
    const held = [...this.#held];
    // The releases go first, so that no failure which the abort causes can count.
    const releases = held.map(([claimId]) => this.ack(claimId, { kind: "deferred" }));
    for (const [, end] of held) end(new PostludeError("CLOSED", "the plugin is stopping"));
    await Promise.allSettled(releases);
  }
}

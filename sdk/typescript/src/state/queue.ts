import { maxBatch } from "../batcher.js";
import { assertJson } from "../json.js";
import type { Wire } from "../wire.js";
import type { Handle } from "./handle.js";

export interface IngressEvent<Payload> {
  id: string;
  channelId: string;
  accountId: string;
  queueName: string;
  payload: Payload;
  metadata?: unknown;
  laneKey?: string;
  receivedAt: number;
  updatedAt: number;
  attempts: number;
  lastAttemptAt?: number;
  lastError?: string;
}

export interface ClaimedEvent<Payload> extends IngressEvent<Payload> {
  claim: { token: string; ownerId: string; claimedAt: number };
  /** The stored payload is unreadable, and left out. */
  corrupt?: boolean;
}

type FailedEvent<Payload> = IngressEvent<Payload> & { failedAt: number; reason: string; message?: string };
type CompletedEvent = Pick<IngressEvent<never>, "id" | "channelId" | "accountId" | "queueName" | "metadata"> & { completedAt: number };

type Enqueued<Payload> = { duplicate: boolean } & (
  | { kind: "accepted" | "pending"; record: IngressEvent<Payload> }
  | { kind: "claimed"; record: ClaimedEvent<Payload> }
  | { kind: "failed"; record: FailedEvent<Payload> }
  | { kind: "completed"; record: CompletedEvent }
);

type Resubmitted<Payload> =
  | { kind: "resubmitted"; record: IngressEvent<Payload>; previous: FailedEvent<Payload> }
  | { kind: "active"; status: "pending" | "claimed" }
  | { kind: "not-found" | "completed" | "unrecoverable" };

/** A claimed event, or the id of a pending one. */
type Ref = string | { id: string; claim: { token: string } };
type Options<Names extends keyof Wire["QueueArguments"] = never> = Pick<Wire["QueueArguments"], Names | "now">;
type Listing = { limit?: number | "all" };

interface ClaimNextOptions<Payload> extends Options<"ownerId" | "orderBy" | "blockedLaneKeys" | "candidateIds" | "scanLimit" | "staleMs"> {
  /** Gives a lane to an event that has none. It is saved with the claim. */
  deriveLaneKey?(event: IngressEvent<Payload>): string | undefined;
  /** Says whether a derived lane replaces a stored one. */
  reconcileStoredLaneKey?(event: IngressEvent<Payload>, stored: string, derived: string): boolean;
}

interface RecoverOptions<Payload> extends Options<"staleMs"> {
  shouldRecover?(claim: ClaimedEvent<Payload>): boolean | Promise<boolean>;
  shouldRecoverCorrupt?(claim: Omit<ClaimedEvent<Payload>, "payload">): boolean | Promise<boolean>;
}

export const refOf = (ref: Ref): Wire["EventRef"] => (typeof ref === "string" ? { id: ref } : { id: ref.id, token: ref.claim.token });
export const ownerId = String(process.pid);

/** A plugin's durable queue of inbound events. A method that takes a Ref says whether it acted. */
export class IngressQueue<Payload> {
  /** @internal */
  readonly handle: Handle<Wire["QueueCall"]>;

  constructor(handle: Handle<Wire["QueueCall"]>) {
    this.handle = handle;
  }

  async enqueue(id: string, payload: Payload, options: Options<"metadata" | "receivedAt" | "laneKey"> = {}): Promise<Enqueued<Payload>> {
    assertJson([payload, options]);
    return this.handle.value("enqueue", { id, payload, options });
  }

  #list<Item>(method: string, { limit = 100, ...options }: Listing = {}): Promise<Item[]> {
    return this.handle.gather(method, { options }, limit === "all" ? Infinity : Math.max(limit, 1));
  }

  listPending = (options?: Listing & Options<"orderBy" | "laneKey">) => this.#list<IngressEvent<Payload>>("listPending", options);
  listClaims = () => this.#list<ClaimedEvent<Payload>>("listClaims", { limit: "all" });
  listFailed = (options?: Listing) => this.#list<FailedEvent<Payload>>("listFailed", options);

  #act<Value = boolean>(method: string, ref: Ref, options?: Wire["QueueArguments"]): Promise<Value> {
    return this.handle.value(method, { ...refOf(ref), options });
  }

  claim = (id: string, options?: Options<"ownerId" | "laneKey">) => this.#act<ClaimedEvent<Payload> | null>("claim", id, { ownerId, ...options });
  refreshClaim = (claim: Ref, options?: Options) => this.#act("refreshClaim", claim, options);
  complete = (ref: Ref, options?: Options<"metadata">) => this.#act("complete", ref, options);
  release = (ref: Ref, options?: Options<"lastError" | "recordAttempt">) => this.#act("release", ref, options);
  fail = (ref: Ref, options: Options<"reason" | "message">) => this.#act("fail", ref, options);
  delete = (ref: Ref) => this.#act("delete", ref);
  resubmit = (id: string, options?: Options) => this.#act<Resubmitted<Payload>>("resubmit", id, options);

  async #inSteps(method: string, options: Wire["QueueArguments"]): Promise<number> {
    return (await this.handle.gather<number>(method, { options })).reduce((sum, changed) => sum + changed);
  }

  /** Nothing else deletes completed and failed events. */
  prune = (options: Options<`${"pending" | "completed" | "failed"}${"TtlMs" | "MaxEntries"}` | "protectIds">) => this.#inSteps("prune", options);

  async recoverStaleClaims({ shouldRecover, shouldRecoverCorrupt, ...options }: RecoverOptions<Payload> = {}): Promise<number> {
    if (!shouldRecover && !shouldRecoverCorrupt) return this.#inSteps("recoverStaleClaims", options);
    const approved: Wire["EventRef"][] = [];
    for (const claim of await this.listClaims()) {
      if (await (claim.corrupt ? shouldRecoverCorrupt?.(claim) : (shouldRecover?.(claim) ?? true))) approved.push(refOf(claim));
    }
    let recovered = 0;
    while (approved.length > 0) recovered += await this.#inSteps("recoverStaleClaims", { ...options, claims: approved.splice(0, maxBatch) });
    return recovered;
  }

  /** Claims the first pending event outside the blocked lanes. Unlike a drain, it lets a lane have several claims. */
  async claimNext({ deriveLaneKey, reconcileStoredLaneKey, ...options }: ClaimNextOptions<Payload> = {}): Promise<ClaimedEvent<Payload> | null> {
    if (!deriveLaneKey) return this.handle.value("claimNext", { options: { ownerId, ...options } });

    // The gateway cannot run the plugin's functions, so the choice is made here.
    const laneOf = (event: IngressEvent<Payload>) => {
      const [stored, derived] = [event.laneKey, deriveLaneKey(event)];
      return !stored || (derived && derived !== stored && reconcileStoredLaneKey?.(event, stored, derived)) ? derived : stored;
    };
    const { candidateIds, orderBy, scanLimit = 100, staleMs, now } = options;
    if (staleMs !== undefined) await this.recoverStaleClaims({ staleMs, now });
    const busy = candidateIds ? (await this.listClaims()).filter((claim) => !claim.corrupt && candidateIds.includes(claim.id)) : [];
    const blocked = new Set([...(options.blockedLaneKeys ?? []), ...busy.map(laneOf)]);
    for (const event of await this.listPending({ orderBy, limit: candidateIds ? "all" : scanLimit })) {
      const laneKey = laneOf(event);
      if (candidateIds?.includes(event.id) === false || (laneKey && blocked.has(laneKey))) continue;
      const claimed = await this.claim(event.id, { ownerId: options.ownerId ?? ownerId, laneKey, now });
      if (claimed) return claimed;
    }
    return null;
  }
}

import { type Batcher, maxBatch } from "../batcher.js";
import type { Client } from "../client.js";
import type { Request } from "../transport.js";
import type { Wire } from "../wire.js";

// A read, or a write that a token fences, may be sent again after an unknown
// outcome. Any other write might undo a later one.
const repeatable = new Set(["lookup", "lookupMany", "observe", "count", "entries", "entriesInKeyRange", "listPending", "listClaims", "listFailed", "refreshClaim", "wait"]);

/** One store, as its calls name it. Call is the body of its kind's routes. */
export class Handle<Call extends { store?: object; claimId?: string }> {
  constructor(
    readonly client: Client,
    private readonly batcher: Batcher<Wire["StateAnswer"]>,
    private readonly kind: Wire["StateCall"]["kind"],
    readonly store: Call["store"],
    private readonly claimId?: string,
    private readonly assertCurrent = () => {},
  ) {}

  withClaim(claimId: string): Handle<Call> {
    return new Handle(this.client, this.batcher, this.kind, this.store, claimId, this.assertCurrent);
  }

  withCurrent(assertCurrent: () => void): Handle<Call> {
    const both = () => (this.assertCurrent(), assertCurrent());
    both();
    return new Handle(this.client, this.batcher, this.kind, this.store, this.claimId, both);
  }

  #body(members: Partial<Call>) {
    this.assertCurrent();
    return { ...members, store: this.store, claimId: this.claimId };
  }

  /** A call of the method's own route, for what cannot go in a batch. */
  request(method: string, members: Partial<Call>): Request & { body: string } {
    return { path: `/v1/state/${this.kind}/${method}`, body: JSON.stringify(this.#body(members)), repeatable: repeatable.has(method) };
  }

  async send(method: string, members: Partial<Call>, safe = repeatable.has(method), budgetMs?: number): Promise<Wire["StateAnswer"]> {
    const answer = await this.batcher.call(JSON.stringify({ kind: this.kind, method, body: this.#body(members) }), safe, budgetMs);
    // A write that has committed is never turned into a refusal.
    if (repeatable.has(method) || (method === "compareAndApply" && (answer.value as { current?: object }).current)) this.assertCurrent();
    return answer;
  }

  async value<Value>(method: string, members: Partial<Call> = {}): Promise<Value> {
    return (await this.send(method, members)).value as Value;
  }

  /** Gathers a listing's pages, or the parts of a call that does a bounded amount at a time. */
  async gather<Item>(method: string, members: Partial<Call> = {}, limit = Infinity): Promise<Item[]> {
    const parts: Item[][] = [];
    for (let after: string | undefined, left = limit; left > 0 && (parts.length === 0 || after); ) {
      const { value, next } = await this.send(method, { ...members, page: { after, limit: Math.min(left, maxBatch) } });
      parts.push([value].flat() as Item[]);
      left -= parts.at(-1)!.length;
      after = next;
    }
    return parts.flat();
  }
}

/** A claim, or its id. */
export type ClaimRef = string | { claimId: string };
export const claimIdOf = (claim: ClaimRef) => (typeof claim === "string" ? claim : claim.claimId);

export interface WriteOptions {
  ttlMs?: number;
}

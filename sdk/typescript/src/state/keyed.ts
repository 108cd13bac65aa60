import { type PostludeError, refusal } from "../errors.js";
import { assertJson } from "../json.js";
import type { Wire } from "../wire.js";
import { type ClaimRef, type Handle, type WriteOptions, claimIdOf } from "./handle.js";

export type KeyedStoreOptions =
  | (Wire["KeyedOptions"] & { retention?: "bounded"; maxEntries: number })
  | { namespace: string; retention: "retained" };

export interface KeyedEntry<T> {
  key: string;
  value: T;
  createdAt: number;
  expiresAt?: number;
}

export interface Observation<T> {
  value?: T;
  comparison: string;
}

export type Intent<T> =
  | { operation: "update"; action: "set"; value: T; ttlMs?: number }
  | { operation: "update"; action: "keep" }
  | { operation: "delete"; action: "delete" | "keep" };

type Compared<T> = { status: "applied" | "unchanged" } | { status: "conflict"; current: Observation<T> };
type LookedUp<T, Failure> = { ok: true; value: T | undefined } | { ok: false; error: Failure };
type Staged = WriteOptions & { comparison?: string };

function checked<T>(value: T, operation = "register"): T {
  assertJson(value, "PLUGIN_STATE_INVALID_INPUT", operation);
  return value;
}

/** A plugin's store of JSON values. A write resolves once it is on disk. */
export class KeyedStore<T> {
  readonly #handle: Handle<Wire["KeyedCall"]>;

  constructor(handle: Handle<Wire["KeyedCall"]>) {
    this.#handle = handle;
  }

  /** A view whose calls fail with STALE_CLAIM unless that lease is still held when they commit. */
  withClaim = (claim: ClaimRef) => new KeyedStore<T>(this.#handle.withClaim(claimIdOf(claim)));
  /** A view that runs the assertion before each call is sent, and after each read. */
  withCurrent = ({ assertCurrent }: { assertCurrent: () => void }) => new KeyedStore<T>(this.#handle.withCurrent(assertCurrent));

  async #write<Value>(method: string, key: string, value: T, { ttlMs }: WriteOptions = {}): Promise<Value> {
    return this.#handle.value(method, { key, value: checked(value), ttlMs });
  }

  register = (key: string, value: T, options?: WriteOptions) => this.#write<void>("register", key, value, options);
  registerIfAbsent = (key: string, value: T, options?: WriteOptions) => this.#write<boolean>("registerIfAbsent", key, value, options);
  /** Adds a number, or an object of numbers member by member, and gives the total. */
  add = (key: string, amount: T, options?: WriteOptions) => this.#write<T>("add", key, amount, options);

  lookup = (key: string) => this.#handle.value<T | undefined>("lookup", { key });
  consume = (key: string) => this.#handle.value<T | undefined>("consume", { key });
  delete = (key: string) => this.#handle.value<boolean>("delete", { key });
  deleteIfEqual = async (key: string, expected: string | number | boolean | null) =>
    this.#handle.value<boolean>("deleteIfEqual", { key, expected: checked(expected, "delete") });

  /** Least recently written first. It reads in pages, so an entry that is written meanwhile may come twice. */
  entries = () => this.#handle.gather<KeyedEntry<T>>("entries");
  entriesInKeyRange = (range: Wire["KeyRange"]) => this.#handle.value<KeyedEntry<T>[]>("entriesInKeyRange", { range });
  count = () => this.#handle.value<number>("count");
  clear = () => this.#handle.value<void>("clear");
  moveEntriesFrom = (source: { namespace: string; entries: Wire["Move"][] }) => this.#handle.value<number>("moveEntriesFrom", source);

  async lookupMany(keys: string[]): Promise<LookedUp<T, PostludeError>[]> {
    const items = await this.#handle.value<LookedUp<T, Wire["Error"]>[]>("lookupMany", { keys });
    return items.map((item) => (item.ok ? { ok: true, value: item.value } : { ok: false, error: refusal(item.error) }));
  }

  observe = (key: string) => this.#handle.value<Observation<T>>("observe", { key });
  compareAndApply = async (key: string, comparison: string, intent: Intent<T>) =>
    this.#handle.value<Compared<T>>("compareAndApply", { key, comparison, intent: checked(intent) });

  /** Writes what change returns, unless that is undefined. After a conflict it calls change again. */
  update(key: string, change: (value: T | undefined) => T | undefined, { ttlMs }: WriteOptions = {}): Promise<boolean> {
    return this.#decide(key, (current) => {
      const value = change(current);
      return value === undefined ? undefined : { operation: "update", action: "set", value, ttlMs };
    });
  }

  /** Deletes an entry that matches. After a conflict it asks again. */
  deleteIf(key: string, matches: (value: T) => boolean): Promise<boolean> {
    return this.#decide(key, (current) => (current !== undefined && matches(current) ? { operation: "delete", action: "delete" } : undefined));
  }

  async #decide(key: string, decide: (value: T | undefined) => Intent<T> | undefined): Promise<boolean> {
    for (let seen = await this.observe(key), intent; (intent = decide(seen.value)); ) {
      const result = await this.compareAndApply(key, seen.comparison, intent);
      if (result.status !== "conflict") return true;
      seen = result.current;
    }
    return false;
  }

  /** Makes items for an ack's writes, which commit with it or not at all. */
  readonly onAck = {
    register: (key: string, value: T, options?: Staged): Wire["Write"] => ({ ...options, store: this.#handle.store, op: "register", key, value }),
    add: (key: string, value: T, options?: Staged): Wire["Write"] => ({ ...options, store: this.#handle.store, op: "add", key, value }),
    delete: (key: string, options?: { comparison?: string }): Wire["Write"] => ({ ...options, store: this.#handle.store, op: "delete", key }),
  };
}

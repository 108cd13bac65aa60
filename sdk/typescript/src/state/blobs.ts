import { assertJson } from "../json.js";
import { collect } from "../transport.js";
import type { Wire } from "../wire.js";
import { type ClaimRef, type Handle, type WriteOptions, claimIdOf } from "./handle.js";

export interface BlobInfo<Metadata> {
  key: string;
  metadata: Metadata;
  sizeBytes: number;
  createdAt: number;
  expiresAt?: number;
}

/** A plugin's store of bytes. A blob travels whole, after one line of JSON. */
export class BlobStore<Metadata> {
  readonly #handle: Handle<Wire["BlobCall"]>;

  constructor(handle: Handle<Wire["BlobCall"]>) {
    this.#handle = handle;
  }

  /** A view whose calls fail with STALE_CLAIM unless that lease is still held when they commit. */
  withClaim = (claim: ClaimRef) => new BlobStore<Metadata>(this.#handle.withClaim(claimIdOf(claim)));

  register = (key: string, bytes: Uint8Array, metadata: Metadata, options?: WriteOptions) => this.#upload<void>("register", key, bytes, metadata, options);
  /** False if the key is taken, even by an expired blob. */
  registerIfAbsent = (key: string, bytes: Uint8Array, metadata: Metadata, options?: WriteOptions) =>
    this.#upload<boolean>("registerIfAbsent", key, bytes, metadata, options);

  async #upload<Value>(method: string, key: string, bytes: Uint8Array, metadata: Metadata, { ttlMs }: WriteOptions = {}): Promise<Value> {
    assertJson(metadata, "PLUGIN_BLOB_INVALID_INPUT", "register");
    const request = this.#handle.request(method, { key, metadata, ttlMs });
    const body = Buffer.concat([Buffer.from(`${request.body}\n`), bytes]);
    return (await this.#handle.client.call<Wire["StateAnswer"]>({ ...request, body })).value as Value;
  }

  async lookup(key: string): Promise<(BlobInfo<Metadata> & { bytes: Uint8Array }) | undefined> {
    const { client } = this.#handle;
    const answer = await client.retry(true, () => collect(client.stream(this.#handle.request("lookup", { key }))));
    const lineEnd = answer.indexOf("\n");
    const { value } = JSON.parse(answer.toString("utf8", 0, lineEnd)) as { value?: BlobInfo<Metadata> };
    return value && { ...value, bytes: new Uint8Array(answer.subarray(lineEnd + 1)) };
  }

  entries = () => this.#handle.gather<BlobInfo<Metadata>>("entries");
  delete = (key: string) => this.#handle.value<boolean>("delete", { key });
  deleteExpiredKey = (key: string) => this.#handle.value<BlobInfo<Metadata> | undefined>("deleteExpiredKey", { key });
  deleteExpired = () => this.#handle.gather<BlobInfo<Metadata>>("deleteExpired");
  clear = () => this.#handle.value<void>("clear");
}

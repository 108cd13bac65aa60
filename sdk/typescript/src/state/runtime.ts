import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { Batcher } from "../batcher.js";
import type { Context } from "../context.js";
import { PostludeError } from "../errors.js";
import { segment } from "../transport.js";
import type { Wire } from "../wire.js";
import { BlobStore } from "./blobs.js";
import { type DrainOptions, IngressDrain } from "./drain.js";
import { Handle } from "./handle.js";
import { KeyedStore, type KeyedStoreOptions } from "./keyed.js";
import { IngressQueue } from "./queue.js";

export type StateRuntime = ReturnType<typeof openState>;

/** Opening a store calls no gateway, so bad options are refused by its first call. */
export function openState(context: Context) {
  const { client, pluginId } = context;
  const batcher = new Batcher<Wire["StateAnswer"]>(client, "/v1/batch/state");
  const opened = new Map<string, string>();

  // Two handles with different limits would evict each other's entries.
  function remember(code: string, options: Partial<Wire["BlobOptions"]> & Wire["KeyedOptions"]): void {
    const name = [code, options.retention ?? "bounded", options.namespace?.trim()].join();
    const limits = [options.maxEntries, options.maxBytesPerEntry, options.maxBytesPerNamespace, options.defaultTtlMs, options.overflowPolicy ?? "evict-oldest"].join();
    if ((opened.get(name) ?? limits) !== limits) {
      throw new PostludeError(code, `store ${JSON.stringify(options.namespace)} is already open with other limits: use the same everywhere`, "open");
    }
    opened.set(name, limits);
  }

  const openChannelIngressQueue = <Payload>({ accountId }: Wire["QueueOptions"] = {}) =>
    new IngressQueue<Payload>(new Handle(client, batcher, "queue", { accountId }));

  return {
    /** A folder on this machine for the plugin's own files. It may not exist yet. */
    resolveStateDir: (env: NodeJS.ProcessEnv = process.env): string =>
      resolve(env.POSTLUDE_STATE_DIR?.trim() || join(env.XDG_STATE_HOME || join(homedir(), ".local", "state"), "postlude", "plugins", segment(pluginId))),

    openKeyedStore<T>(options: KeyedStoreOptions): KeyedStore<T> {
      remember("PLUGIN_STATE_INVALID_INPUT", options);
      return new KeyedStore(new Handle(client, batcher, "keyed", { ...options }));
    },

    openBlobStore<Metadata>(options: Wire["BlobOptions"]): BlobStore<Metadata> {
      remember("PLUGIN_BLOB_INVALID_INPUT", options);
      return new BlobStore(new Handle(client, batcher, "blob", { ...options }));
    },

    openChannelIngressQueue,

    openChannelIngressDrain: <Payload>(options: DrainOptions<Payload>): IngressDrain<Payload> =>
      new IngressDrain(context, options.queue ?? openChannelIngressQueue<Payload>(options), options),
  };
}

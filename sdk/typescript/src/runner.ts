import { setMaxListeners } from "node:events";
import { type PluginApi, createApi } from "./api.js";
import { sleep } from "./backoff.js";
import { Claims } from "./claims.js";
import { Client, type ConnectOptions } from "./client.js";
import { type Context, finishBeforeStop } from "./context.js";
import { PostludeError } from "./errors.js";
import { Listeners } from "./listeners.js";
import { type LogOptions, createLogging } from "./logging.js";
import { Notifier } from "./notifier.js";
import type { Wire } from "./wire.js";

export interface RunOptions extends ConnectOptions, LogOptions {
  /** Stop once no consumer of the plugin has a claim leased or waiting. */
  untilIdle?: boolean;
  /** How long work may go on after a stop has begun. Default 5 seconds. */
  graceMs?: number;
}

export interface RunningPlugin {
  api: PluginApi;
  /** Settles once the plugin has stopped. It rejects with what waiting could not cure, such as a revoked token. */
  done: Promise<void>;
  /** Stops claiming, gives work its grace, and releases the claims that are left. Returns done. */
  stop(): Promise<void>;
}

const releaseMs = 5000;

/** Connects as the token's plugin, calls register, and fires gateway_start. */
export async function startPlugin(register: (api: PluginApi) => unknown, options: RunOptions = {}): Promise<RunningPlugin> {
  const client = new Client(options);
  const { plugin: pluginId, role, consumers } = await client.call<Wire["Self"]>({ path: "/v1/self" });
  if (pluginId === undefined) throw new PostludeError("FORBIDDEN", `a plugin needs a plugin's token, and this one's role is ${role}`);

  const stopper = new AbortController();
  setMaxListeners(0, stopper.signal);
  const stop = () => stopper.abort();
  const failures: unknown[] = [];
  const logging = createLogging({ plugin: pluginId }, options);
  const context: Context = {
    pluginId, client, log: logging.getChildLogger(), stopping: stopper.signal, unfinished: new Set(),
    fail(error) {
      failures.push(error);
      stop();
    },
  };
  const claims = new Claims(client, stopper.signal);
  const hooks = { gateway_start: new Listeners<void>(context.log), gateway_stop: new Listeners<void>(context.log) };
  const done = new Promise((resolve) => stopper.signal.addEventListener("abort", resolve)).then(async () => {
    finishBeforeStop(context, hooks.gateway_stop.emit());
    await waitWhile(() => claims.busy || context.unfinished.size > 0, options.graceMs ?? 5000);
    let releasing = true;
    void claims.releaseAll().then(() => (releasing = false));
    await waitWhile(() => releasing, releaseMs);
    client.close();
    if (failures.length > 0) throw failures[0];
  });

  try {
    const api = await createApi(context, claims, logging, hooks);
    await register(api);
    await api.runtime.events.ready();
    finishBeforeStop(context, hooks.gateway_start.emit());
    const notifier = new Notifier(context, claims, () => api.onSessionWorkAvailable);
    if (consumers.length > 0) notifier.followNotices().catch(context.fail);
    notifier.sweep(options.untilIdle ?? false).then(stop, context.fail);
    return { api, done, stop: () => (stop(), done) };
  } catch (error) {
    stop();
    await done;
    throw error;
  }
}

async function waitWhile(busy: () => boolean, limitMs: number): Promise<void> {
  for (const end = performance.now() + limitMs; busy() && performance.now() < end; ) await sleep(5);
}

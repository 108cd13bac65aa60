import type { ClaimOptions, ClaimedSessionWork, Claims, SessionWorkResult } from "./claims.js";
import { runCommandWithTimeout } from "./command.js";
import { type ConfigRuntime, openConfig } from "./config.js";
import { type Context, finishBeforeStop } from "./context.js";
import { type EventsRuntime, openEvents } from "./events.js";
import type { Listeners } from "./listeners.js";
import type { Logger, Logging } from "./logging.js";
import type { WorkCallback } from "./notifier.js";
import { type StateRuntime, openState } from "./state/runtime.js";
import { type SystemCalls, formatNativeDependencyHint, systemCalls } from "./system.js";
import type { Wire } from "./wire.js";

export type Hook = "gateway_start" | "gateway_stop";

export interface SystemRuntime extends SystemCalls {
  /** Asks the host to give an agent a turn soon. It need not be awaited: a failure is logged. */
  requestHeartbeat: SystemCalls["requestHeartbeat"];
  /** @deprecated Use requestHeartbeat. */
  requestHeartbeatNow: SystemCalls["requestHeartbeat"];
  runCommandWithTimeout: typeof runCommandWithTimeout;
  formatNativeDependencyHint: typeof formatNativeDependencyHint;
}

/** What a plugin's register function is given. */
export interface PluginApi {
  readonly id: string;
  /** The plugin's settings as they are now. */
  readonly pluginConfig: Record<string, unknown>;
  readonly logger: Logger;
  readonly runtime: { state: StateRuntime; config: ConfigRuntime; system: SystemRuntime; events: EventsRuntime; logging: Logging };

  /** The hooks mark this process's start and stop. A gateway's restart only delays calls. */
  on(hook: Hook, listener: () => unknown): void;
  /** Leases one claim, which renews itself until it is acked. Null if there is none, or the plugin is stopping. */
  claimSessionWork(options?: ClaimOptions): Promise<ClaimedSessionWork | null>;
  /** Resolves once the result is on disk. Fails with STALE_CLAIM if the claim is another's by now. */
  ackSessionWork(claimId: string, result: SessionWorkResult): Promise<Wire["Acked"]>;
  /** Assign a function. It is called when there is work, and again as long as it claims some. */
  onSessionWorkAvailable?: WorkCallback;
}

export async function createApi(context: Context, claims: Claims, logging: Logging, hooks: Record<Hook, Listeners<void>>): Promise<PluginApi> {
  const config = await openConfig(context);
  return {
    id: context.pluginId,
    get pluginConfig() {
      return config.current().plugins![context.pluginId]!.config!;
    },
    logger: context.log,
    runtime: { state: openState(context), config, system: openSystem(context), events: openEvents(context), logging },
    on(hook, listener) {
      if (Object.hasOwn(hooks, hook)) hooks[hook].add(listener);
      else context.log.warn("this hook is never called: there are only gateway_start and gateway_stop", { hook });
    },
    claimSessionWork: (options) => claims.claim(options),
    ackSessionWork: (claimId, result) => claims.ack(claimId, result),
  };
}

function openSystem(context: Context): SystemRuntime {
  const calls = systemCalls(context.client);
  const requestHeartbeat = (request?: Wire["WakeRequest"]) =>
    finishBeforeStop(context, calls.requestHeartbeat(request)).catch((error) => context.log.error("a heartbeat could not be requested", { error }));
  return {
    ...calls,
    enqueueSystemEvent: (text, options) => finishBeforeStop(context, calls.enqueueSystemEvent(text, options)),
    requestHeartbeat,
    requestHeartbeatNow: requestHeartbeat,
    runCommandWithTimeout,
    formatNativeDependencyHint,
  };
}

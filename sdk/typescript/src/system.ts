import type { Client } from "./client.js";
import type { Wire } from "./wire.js";

export type SystemEvent = Wire["SystemEvent"];
export type SystemEventOptions = Omit<Wire["SystemEventRequest"], "text"> & { sessionKey: string };

export type HeartbeatResult =
  | { status: "ran"; durationMs: number }
  | { status: "skipped"; reason: string; retryAtMs?: number }
  | { status: "failed"; reason: string };

const path = "/v1/system-events";

export type SystemCalls = ReturnType<typeof systemCalls>;

/** The calls that plugins and hosts share. A host sees all of a session's events, and a plugin its own. */
export function systemCalls(client: Client) {
  const drain = async (body: Wire["SystemEventDrain"]) =>
    (await client.post<Wire["SystemEvents"]>(`${path}/drain`, body, { repeatable: body.ids !== undefined })).events;
  return {
    /** Leaves a note for a session's next turn, and wakes nobody. False for an empty text or a duplicate. */
    enqueueSystemEvent: async (text: string, options: SystemEventOptions): Promise<boolean> =>
      (await client.post<Wire["SystemEventQueued"]>(path, { ...options, text })).queued,

    peekSystemEventEntries: async (sessionKey: string, agentId?: string): Promise<SystemEvent[]> =>
      (await client.call<Wire["SystemEvents"]>({ path, query: { sessionKey, agentId } })).events,

    /** If the answer is lost, so are the events. Peek and then consume to lose none. */
    drainSystemEventEntries: (sessionKey: string, agentId?: string): Promise<SystemEvent[]> => drain({ sessionKey, agentId }),

    consumeSystemEventEntries: (sessionKey: string, events: SystemEvent[], agentId?: string): Promise<SystemEvent[]> =>
      drain({ sessionKey, agentId, ids: events.map((event) => event.id) }),

    /** Asks the host to give an agent a turn soon. Requests for one target merge. */
    async requestHeartbeat(request: Wire["WakeRequest"] = {}): Promise<void> {
      await client.post("/v1/heartbeats", request, { repeatable: true });
    },

    /** Returns the host's result. That is skipped if no host is subscribed, or the target is busy. */
    runHeartbeatOnce: (wake: Wire["Wake"] = {}): Promise<HeartbeatResult> => client.post("/v1/heartbeats/run", wake, { silenceMs: 0 }),
  };
}

export interface NativeDependency {
  packageName: string;
  /** Default: pnpm. */
  manager?: "pnpm" | "npm" | "yarn";
  approveBuildsCommand?: string;
  rebuildCommand?: string;
  downloadCommand?: string;
}

/** Says, in a sentence, how to get a package's native part built. */
export function formatNativeDependencyHint(dependency: NativeDependency | string): string {
  const {
    packageName,
    manager = "pnpm",
    approveBuildsCommand = manager === "pnpm" ? "pnpm approve-builds" : "",
    rebuildCommand = `${manager} rebuild ${packageName}`,
    downloadCommand,
  }: NativeDependency = typeof dependency === "string" ? { packageName: dependency } : dependency;
  const steps = [approveBuildsCommand, rebuildCommand, downloadCommand].filter(Boolean).map((step) => `\`${step}\``);
  return `${packageName} needs its native part built: run ${steps.join(", then ")}.`;
}

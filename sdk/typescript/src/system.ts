import { Batcher } from "./batcher.js";
import type { Client } from "./client.js";
import type { Request } from "./transport.js";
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
  const notes = new Batcher<Partial<Wire["SystemEventQueued"]>>(client, "/v1/batch/system-events");
  let noted: Promise<unknown> = Promise.resolve();
  // A call comes after the notes that were left before it, whether or not they were awaited.
  const call = <Answer>(request: Request) => noted.then(() => client.call<Answer>(request));
  const drain = async (body: Wire["SystemEventDrain"]) =>
    (await call<Wire["SystemEvents"]>({ path: `${path}/drain`, body: JSON.stringify(body), repeatable: body.ids !== undefined })).events;
  return {
    /** Leaves a note for a session's next turn, and wakes nobody. False for an empty text or a duplicate. */
    async enqueueSystemEvent(text: string, options: SystemEventOptions): Promise<boolean> {
      const answer = notes.call(JSON.stringify({ ...options, text }), false);
      noted = answer.catch(() => {});
      return (await answer).queued ?? false;
    },

    peekSystemEventEntries: async (sessionKey: string, agentId?: string): Promise<SystemEvent[]> =>
      (await call<Wire["SystemEvents"]>({ path, query: { sessionKey, agentId } })).events,

    /** If the answer is lost, so are the events. Peek and then consume to lose none. */
    drainSystemEventEntries: (sessionKey: string, agentId?: string): Promise<SystemEvent[]> => drain({ sessionKey, agentId }),

    consumeSystemEventEntries: (sessionKey: string, events: SystemEvent[], agentId?: string): Promise<SystemEvent[]> =>
      drain({ sessionKey, agentId, ids: events.map((event) => event.id) }),

    /** Asks the host to give an agent a turn soon. Requests for one target merge. */
    async requestHeartbeat(request: Wire["WakeRequest"] = {}): Promise<void> {
      await call({ path: "/v1/heartbeats", body: JSON.stringify(request), repeatable: true });
    },

    /** Returns the host's result. That is skipped if no host is subscribed, or the target is busy. */
    runHeartbeatOnce: (wake: Wire["Wake"] = {}) => call<HeartbeatResult>({ path: "/v1/heartbeats/run", body: JSON.stringify(wake), silenceMs: 0 }),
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

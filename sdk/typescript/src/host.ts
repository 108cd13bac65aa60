import { Batcher } from "./batcher.js";
import { Client, type ConnectOptions } from "./client.js";
import { messageOf } from "./errors.js";
import { type HeartbeatResult, systemCalls } from "./system.js";
import { segment } from "./transport.js";
import type { Wire } from "./wire.js";

export type Session = Wire["Session"];
export type Heartbeat = Wire["Heartbeat"];
/** What decides who hears of an event, beside its session's id and key. */
export type Visibility = Omit<Wire["HostEvent"], "agent" | "transcript">;
/** Returning nothing means that it ran. After a throw, a requested heartbeat is tried again. */
export type HeartbeatHandler = (heartbeat: Heartbeat) => HeartbeatResult | void | Promise<HeartbeatResult | void>;

const largeSession = 256 << 10; // gains nothing from company, and would delay it

export type Host = ReturnType<typeof createHost>;

/** The calls of a chat system, which has a host token. Nothing is dialled until one is made. */
export function createHost(options: ConnectOptions = {}) {
  const client = new Client(options);
  const sessions = new Batcher<Wire["SessionEnded"]>(client, "/v1/batch/sessions");
  const events = new Batcher<Wire["Published"]>(client, "/v1/batch/events");
  const publish = async (event: Wire["HostEvent"]) => (await events.call(JSON.stringify(event), false)).subscribers ?? 0;
  const closing = new AbortController();

  async function runHeartbeat(heartbeat: Heartbeat, handler: HeartbeatHandler): Promise<void> {
    let result: Wire["HeartbeatResult"];
    try {
      result = (await handler(heartbeat)) ?? { status: "ran" };
    } catch (error) {
      result = { status: "failed", reason: messageOf(error), retryable: true };
    }
    // The gateway gives up on a run whose report is lost.
    await client.post(`/v1/heartbeats/${heartbeat.id}/result`, result, { repeatable: true }).catch(() => {});
  }

  return {
    ...systemCalls(client),

    /** Resolves once the session is on disk. Concurrent calls travel together. */
    async endSession({ entries, ...header }: Session): Promise<Wire["SessionEnded"]> {
      const body = JSON.stringify({ ...header, entries }); // the gateway reads the header first
      return body.length > largeSession ? client.call({ path: "/v1/sessions", body, repeatable: true, silenceMs: 0 }) : sessions.call(body, true);
    },

    /** Says where a session stands with each consumer. */
    session: (sessionId: string) => client.call<Wire["SessionInfo"]>({ path: `/v1/sessions/${segment(sessionId)}` }),

    /** Says which sessions are still pinned, and which were never received. */
    pins: (sessionIds: string[]) => client.post<Wire["Pins"]>("/v1/pins", { sessionIds }, { repeatable: true }),

    /** Events go out in the order of the calls. Resolves to the number of subscribers that may hear it. */
    emitAgentEvent: (agent: Wire["AgentEvent"], visibility?: Visibility) => publish({ ...visibility, agent }),

    emitSessionTranscriptUpdate: (transcript: Omit<Wire["TranscriptUpdate"], "revision">, visibility?: Visibility) => publish({ ...visibility, transcript }),

    /** Runs heartbeats, several at a time and through any outage, until close. everyMs is the period of scheduled ones. */
    async serveHeartbeats(handler: HeartbeatHandler, query: { everyMs?: number } = {}): Promise<void> {
      for await (const heartbeat of client.follow<Heartbeat>("/v1/heartbeats", closing.signal, query)) void runHeartbeat(heartbeat, handler);
    },

    /** Ends the calls under way, and refuses new ones. */
    close(): void {
      closing.abort();
      client.close();
    },
  };
}

import type { Context } from "./context.js";
import { Listeners } from "./listeners.js";
import type { Wire } from "./wire.js";

export type AgentEvent = Wire["AgentEvent"] & { seq: number; ts: number; data: Record<string, unknown> };
export type TranscriptUpdate = Wire["TranscriptUpdate"] & { target: Pick<Wire["TranscriptUpdate"], "agentId" | "sessionId" | "sessionKey"> };

export interface MissedEvents {
  type: "agent" | "transcript";
  /** Unknown after an outage. */
  count?: number;
}

/** The listeners to one type of event. It is connected only while it has some. */
class Subscription<Value> {
  ready: Promise<void> = Promise.resolve();
  readonly #listeners: Listeners<Value>;
  #leave = () => {};

  constructor(
    private readonly context: Context,
    private readonly type: MissedEvents["type"],
    private readonly unwrap: (event: Wire["Event"]) => Value,
    private readonly missed: (gap: MissedEvents) => void,
  ) {
    this.#listeners = new Listeners(context.log);
    context.stopping.addEventListener("abort", () => this.#leave());
  }

  add(listener: (value: Value) => unknown): () => void {
    if (this.#listeners.size === 0 && !this.context.stopping.aborted) {
      const connection = new AbortController();
      this.#leave = () => connection.abort();
      this.ready = new Promise((resolve) => void this.#follow(connection.signal, resolve).catch(this.context.fail).finally(resolve));
    }
    const remove = this.#listeners.add(listener);
    return () => {
      remove();
      if (this.#listeners.size === 0) this.#leave();
    };
  }

  async #follow(signal: AbortSignal, onReady: () => void): Promise<void> {
    let lines = 0;
    for await (const event of this.context.client.follow<Wire["Event"]>("/v1/events", signal, { type: this.type })) {
      if (event.type === this.type) void this.#listeners.emit(this.unwrap(event));
      else if (event.type === "missed" || lines > 0) this.missed({ type: this.type, count: event.missed });
      if (lines++ === 0) onReady();
    }
  }
}

export type EventsRuntime = ReturnType<typeof openEvents>;

/** Each on... call returns a function that unsubscribes. */
export function openEvents(context: Context) {
  const gaps = new Listeners<MissedEvents>(context.log);
  const missed = (gap: MissedEvents) => (gaps.size > 0 ? void gaps.emit(gap) : context.log.warn("events may have been missed", { ...gap }));
  const agent = new Subscription(context, "agent", (event) => event.agent as AgentEvent, missed);
  const transcript = new Subscription(context, "transcript", ({ transcript }): TranscriptUpdate => {
    const { agentId, sessionId, sessionKey } = transcript!;
    return { ...transcript!, target: { agentId, sessionId, sessionKey } };
  }, missed);
  return {
    onAgentEvent: (listener: (event: AgentEvent) => unknown) => agent.add(listener),
    onSessionTranscriptUpdate: (listener: (update: TranscriptUpdate) => unknown) => transcript.add(listener),
    /** Hears where events may have been lost, to an outage or because this process was slow. */
    onMissed: (listener: (gap: MissedEvents) => unknown) => gaps.add(listener),
    /** Resolves once the subscriptions made so far are live. */
    ready: async (): Promise<void> => void (await Promise.all([agent.ready, transcript.ready])),
  };
}

// Finds what the assistant promised in each ended session, and reminds it at its next turn in that chat.
import type { ClaimedSessionWork, PluginApi } from "@postlude/sdk";

export default function register(api: PluginApi): void {
  const { state, system } = api.runtime;
  const totals = state.openKeyedStore<{ sessions: number; promises: number }>({ namespace: "totals", retention: "retained" });

  async function followUp({ transcript, sessionKey, agentId }: ClaimedSessionWork): Promise<number> {
    const phrase = String(api.pluginConfig.phrase ?? "I will");
    const promises = (await transcript.read()).filter(({ role, text }) => role === "assistant" && text.includes(phrase));
    const latest = promises.at(-1);
    if (latest && sessionKey) {
      // Work may be delivered twice, and replace makes that harmless.
      await system.enqueueSystemEvent(`You said: ${latest.text.slice(0, 500)}`, { sessionKey, agentId, contextKey: "promise", replace: true });
      await system.requestHeartbeat({ intent: "event", reason: "a promise is open", sessionKey, agentId });
    }
    return promises.length;
  }

  api.onSessionWorkAvailable = async ({ effectKind }) => {
    const work = await api.claimSessionWork({ effectKind, view: "conversation" });
    if (!work) return;
    try {
      const promises = await followUp(work);
      // The totals commit with the ack, so each session counts once.
      await api.ackSessionWork(work.claimId, { kind: "processed", writes: [totals.onAck.add("all", { sessions: 1, promises })] });
    } catch (error) {
      await api.ackSessionWork(work.claimId, { kind: "failed", error: String(error), retryable: true });
    }
  };

  api.on("gateway_stop", async () => api.logger.info("totals", await totals.lookup("all")));
}

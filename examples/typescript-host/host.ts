// A chat system in miniature: it ends one session, then waits for a plugin to wake the agent.
import { randomUUID } from "node:crypto";
import { createHost } from "@postlude/sdk";

const host = createHost();
const sessionKey = "agent:main:telegram:direct:42";
const sessionId = randomUUID();

await host.emitAgentEvent({ runId: randomUUID(), stream: "lifecycle", data: { phase: "end" }, sessionId, sessionKey });
await host.endSession({
  sessionId,
  sessionKey,
  outcome: "completed",
  entries: [
    { role: "user", text: "Where is my parcel?" },
    { role: "assistant", text: "It left the depot today. I will check on it tomorrow." },
  ],
});

await host.serveHeartbeats(async ({ plugin, reason, sessionKey }) => {
  if (!sessionKey) return { status: "skipped", reason: "no-session" };
  const notes = await host.peekSystemEventEntries(sessionKey);
  console.log(`${plugin} woke ${sessionKey}: ${reason}`);
  for (const { text } of notes) console.log(`System: ${text}`);
  // Only now are the notes removed, so a crash before this loses none.
  await host.consumeSystemEventEntries(sessionKey, notes);
  setTimeout(host.close, 500); // a real host would go on serving
});

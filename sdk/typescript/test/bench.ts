// Times each feature once through the SDK, against a real gateway on this machine.
import { randomBytes } from "node:crypto";
import { setImmediate } from "node:timers/promises";
import { chat, startRig, times } from "./rig.js";

let close = (): unknown => undefined;
const { host, run, admin } = await startRig({ after: (fn) => (close = fn) });
await admin("PATCH", "/v1/config", { claims: null });
const { api } = await run();
const { state, system, events, config, logging } = api.runtime;

async function time(name: string, count: number, work: () => Promise<unknown>): Promise<void> {
  const [start, cpu] = [performance.now(), process.cpuUsage()];
  await work();
  const { user, system } = process.cpuUsage(cpu);
  const perSecond = (count * 1000) / (performance.now() - start);
  console.log(name.padEnd(36), perSecond.toFixed(0).padStart(8), "/s", ((user + system) / count).toFixed(0).padStart(7), "µs of Node's CPU each");
}

let serial = 0;
async function repeat(name: string, count: number, callers: number, call: (n: number) => unknown): Promise<void> {
  await time(`${name}, ${callers} at once`, count, () => times(callers, async () => {
    for (let left = count / callers; left > 0; left--) await call(serial++);
  }));
}

const store = state.openKeyedStore<number>({ namespace: "bench", retention: "retained" });
for (const [count, callers] of [[500, 1], [25_600, 256]] as const) {
  await repeat("end a session", count, callers, (n) => host.endSession(chat(`s${n}`)));
  await repeat("claim, read and ack", count, callers, async () => {
    const work = (await api.claimSessionWork({ waitMs: 10_000 }))!;
    await work.transcript.read();
    await api.ackSessionWork(work.claimId, { kind: "processed" });
  });
  await repeat("register", count, callers, (n) => store.register(`k${n % count}`, n));
  await repeat("lookup", count, callers, (n) => store.lookup(`k${n % count}`));
}

const blobs = state.openBlobStore<null>({ namespace: "bench", maxEntries: 10, maxBytesPerEntry: 1 << 20, maxBytesPerNamespace: 10 << 20 });
const bytes = randomBytes(1 << 20);
await repeat("1 MiB blob in and out", 50, 1, () => blobs.register("k", bytes, null).then(() => blobs.lookup("k")));

const drain = state.openChannelIngressDrain<number>({ startLimit: 256, dispatchClaimedEvent() {} });
await repeat("enqueue", 10_240, 256, (n) => drain.queue.enqueue(`e${n}`, n, { laneKey: `${n % 1000}` }));
await time("drain, 256 at once", 10_240, () => drain.run({ untilIdle: true }));

let heard = 0;
events.onAgentEvent(() => heard++);
await events.ready();
await time("agent event, host to plugin", 20_000, async () => {
  await times(20_000, () => host.emitAgentEvent({ runId: "r", stream: "tool", sessionKey: "agent:main:main" }));
  while (heard < 20_000) await setImmediate();
});
await repeat("system event", 2048, 32, (n) => system.enqueueSystemEvent(`${n}`, { sessionKey: `agent:a${n % 100}:main` }));
void host.serveHeartbeats(() => {});
await repeat("runHeartbeatOnce", 500, 1, () => system.runHeartbeatOnce());
await repeat("mutateConfigFile", 200, 1, (n) => config.mutateConfigFile({ mutate: (draft) => (draft.plugins![api.id]!.config = { n }) }));
await repeat("runCommandWithTimeout", 100, 1, () => system.runCommandWithTimeout(["true"]));
const logger = logging.getChildLogger({ part: "bench" });
await repeat("log line", 50_000, 1, (n) => logger.info("a session was processed", { n }));
await close();

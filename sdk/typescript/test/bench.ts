// Times each feature through the SDK, against a real gateway on this machine. It needs Linux.
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { setImmediate } from "node:timers/promises";
import { startRig, times } from "./rig.js";

let close = (): unknown => undefined;
const { host, run, admin, gateway } = await startRig({ after: (fn) => (close = fn) });
await admin("PATCH", "/v1/config", { claims: null });
const { api } = await run();
const { state, system, events, config, logging } = api.runtime;

/** The clock, and the processor time of the gateway and of this process, in microseconds. */
function clocks(): number[] {
  const [gatewayUser, gatewaySystem] = readFileSync(`/proc/${gateway.pid()}/stat`, "utf8").split(" ").slice(13).map(Number);
  const { user, system } = process.cpuUsage();
  return [performance.now() * 1000, (gatewayUser! + gatewaySystem!) * 10_000, user + system];
}

async function time(name: string, count: number, work: () => Promise<unknown>): Promise<void> {
  const before = clocks();
  await work();
  const [wall, theirs, ours] = clocks().map((now, i) => (now - before[i]!) / count);
  const column = (figure = 0, digits = 0) => figure.toFixed(digits).padStart(10);
  console.log(name.padEnd(48), column(1e6 / wall!, 1), "/s", column(theirs), "µs gateway", column(ours), "µs client");
}

let serial = 0;
async function repeat(name: string, count: number, callers: number, call: (n: number) => unknown): Promise<void> {
  const end = serial + count;
  await time(`${name}, ${callers} at once`, count, () => times(callers, async () => {
    while (serial < end) await call(serial++);
  }));
}

const words = Array.from({ length: 5000 }, (_, i) => randomBytes(1 + (i % 4)).toString("hex"));
const prose = Array.from({ length: 1 << 20 }, () => words[Math.floor(Math.random() ** 4 * words.length)]).join(" ");
function someProse(size: number): string {
  const start = Math.floor(Math.random() * (prose.length - size));
  return prose.slice(start, start + size);
}

async function timeSessions(kilobytes: number, count: number, callers: number): Promise<void> {
  await repeat(`end a session of ${kilobytes} KB`, count, callers, (n) =>
    host.endSession({ sessionId: `s${n}`, entries: Array.from({ length: kilobytes }, () => ({ role: "user", text: someProse(1000) })) }));
  await repeat(`claim, read and ack ${kilobytes} KB`, count, callers, async () => {
    const work = (await api.claimSessionWork({ waitMs: 10_000 }))!;
    assert.equal((await work.transcript.read()).length, kilobytes);
    await api.ackSessionWork(work.claimId, { kind: "processed" });
  });
}

const store = state.openKeyedStore<string>({ namespace: "bench", retention: "retained" });
for (const [count, callers] of [[500, 1], [10_000, 64], [25_000, 500]] as const) {
  await timeSessions(4, count, callers);
  await repeat("keyed register", count, callers, (n) => store.register(`k${n % count}`, someProse(200)));
  await repeat("keyed lookup", count, callers, (n) => store.lookup(`k${n % count}`));
}
for (const [kilobytes, count, callers] of [[100, 400, 16], [20_000, 2, 1], [200_000, 1, 1]] as const) await timeSessions(kilobytes, count, callers);

const blobs = state.openBlobStore<null>({ namespace: "bench", maxEntries: 100, maxBytesPerEntry: 1 << 20, maxBytesPerNamespace: 100 << 20 });
await repeat("blob register, 1 MiB", 100, 4, (n) => blobs.register(`k${n % 100}`, Buffer.from(someProse(1 << 20)), null));
await repeat("blob lookup, 1 MiB", 100, 4, (n) => blobs.lookup(`k${n % 100}`));

const drain = state.openChannelIngressDrain<string>({ startLimit: 64, dispatchClaimedEvent() {} });
await repeat("queue enqueue", 10_000, 64, (n) => drain.queue.enqueue(`e${n}`, someProse(200)));
await time("queue take and complete, 64 at once", 10_000, () => drain.run({ untilIdle: true }));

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

import assert from "node:assert/strict";
import { test } from "node:test";
import { type AgentEvent, type Heartbeat, type MissedEvents, type TranscriptUpdate, addSecret, generateSecureToken } from "@postlude/sdk";
import { chat, eventually, startRig, times } from "./rig.js";

const sessionKey = "agent:main:main";

test("config", async (t) => {
  const rig = await startRig(t);
  const { api } = await rig.run(undefined, { manifest: { configSchema: { required: ["runs"], properties: { runs: { type: "integer" } } } } });
  const { config } = api.runtime;
  const untouched = await config.mutateConfigFile({ afterWrite: { mode: "auto" }, mutate: (draft) => void (draft.plugins ??= {}) });
  assert.deepEqual(untouched.followUp, { mode: "auto", requiresRestart: false });

  const changes: unknown[] = [];
  config.onChange(({ plugins }) => changes.push(plugins?.p?.config?.runs));
  await rig.admin("PATCH", "/v1/config", { plugins: { p: { config: { runs: 1 } }, other: { config: { key: "secret" } } } });
  await eventually(() => changes.length);
  assert.deepEqual([changes, config.current()], [[1], { plugins: { p: { config: { runs: 1 } } } }]);

  await times(4, () => config.mutateConfigFile({ mutate: (draft) => (draft.plugins!.p!.config!.runs as number)++ }));
  await eventually(() => api.pluginConfig.runs === 5);
  const replace = (id: string, runs: unknown, baseHash?: string) =>
    config.replaceConfigFile({ nextConfig: { plugins: { [id]: { config: { runs } } } }, baseHash, afterWrite: { mode: "restart", reason: "why" } });
  await assert.rejects(replace("p", 0, untouched.persistedHash), { code: "CONFLICT" });
  await assert.rejects(replace("p", "many"), { code: "INVALID_INPUT" });
  await assert.rejects(replace("other", 0), { code: "FORBIDDEN" });
  assert.deepEqual((await replace("p", 0)).followUp, { mode: "restart", reason: "why", requiresRestart: true });
});

test("system events and heartbeats", async (t) => {
  const { run, host, log } = await startRig(t);
  const { system } = (await run()).api.runtime;
  assert.deepEqual([await system.enqueueSystemEvent("a", { sessionKey }), await system.enqueueSystemEvent("a", { sessionKey: "main", agentId: "main" })], [true, false]);
  await assert.rejects(system.enqueueSystemEvent("a", { sessionKey: "agent:main:telegram:direct:1" }), { code: "FORBIDDEN" });
  assert.deepEqual((await host.drainSystemEventEntries(sessionKey)).map(({ text, plugin }) => [text, plugin]), [["a", "p"]]);
  for (const text of "xyz") void system.enqueueSystemEvent(text, { sessionKey });
  assert.equal((await system.peekSystemEventEntries(sessionKey)).map(({ text }) => text).join(""), "xyz");

  assert.deepEqual(await system.runHeartbeatOnce(), { status: "skipped", reason: "no-host" });
  await times(3, () => system.requestHeartbeatNow({ agentId: "other", reason: "merged" }));
  const beats: Heartbeat[] = [];
  void host.serveHeartbeats((beat) => (beats.push(beat), beat.reason === "break" ? Promise.reject(new Error("broken")) : { status: "ran", durationMs: 7 }));
  await eventually(() => beats.length);
  assert.deepEqual(await system.runHeartbeatOnce({ sessionKey, heartbeat: { target: "none" } }), { status: "ran", durationMs: 7 });
  assert.equal((await system.runHeartbeatOnce({ sessionKey, reason: "break" })).status, "failed");
  assert.deepEqual(beats.map((beat) => beat.reason), ["merged", "requested", "break"]);
  await system.requestHeartbeat({ sessionKey: "whose" });
  assert.match(log.join(), /give agentId too/);
});

test("events come in order, and an outage is told", async (t) => {
  const { run, host, gateway, log } = await startRig(t);
  const [events, updates, gaps]: [AgentEvent[], TranscriptUpdate[], MissedEvents[]] = [[], [], []];
  let unsubscribe = () => {};
  await run(({ runtime }) => {
    runtime.events.onSessionTranscriptUpdate(() => assert.fail("a bad listener"));
    runtime.events.onSessionTranscriptUpdate((update) => updates.push(update));
    runtime.events.onMissed((gap) => gaps.push(gap));
    unsubscribe = runtime.events.onAgentEvent((event) => events.push(event));
  });
  const emit = (i: number, scopes?: string[]) => host.emitAgentEvent({ runId: "r", stream: "tool", data: { i }, sessionKey }, { scopes });
  await times(2500, (i) => emit(i));
  assert.equal(await emit(0, ["private"]), 0);
  await eventually(() => events.length === 2500);
  assert.ok(events.every(({ seq, data }, i) => seq === i + 1 && data.i === i));
  unsubscribe();
  await eventually(async () => (await emit(0)) === 0);

  await gateway.restart();
  assert.deepEqual(await eventually(() => gaps[0]), { type: "transcript", count: undefined });
  await host.endSession({ ...chat("s"), sessionKey });
  assert.deepEqual((await eventually(() => updates[0])).target, { agentId: "main", sessionId: "s", sessionKey });
  await eventually(() => log.join().includes("a bad listener"));
});

test("no log line shows a secret", async (t) => {
  const { run, log, hostToken } = await startRig(t);
  const { logging } = (await run(undefined, { logLevel: "warn" })).api.runtime;
  const [token, plain, odd] = [generateSecureToken({ bytes: 32, redact: true }), generateSecureToken(8), 'pass "word"/&'];
  addSecret(odd);
  assert.throws(() => generateSecureToken({ bytes: 15, redact: true }), RangeError);
  const cycle: Record<string, unknown> = { token };
  cycle.self = cycle;
  logging.getChildLogger().info("hidden");
  logging.getChildLogger({ token }, { level: "debug" }).debug(`${token}\n${plain}`, { odd: [odd, encodeURIComponent(odd), hostToken], cycle, error: new Error(token), level: "forged" });
  const { msg, level, odd: hidden } = JSON.parse(log.join());
  assert.deepEqual([msg, level, hidden], [`[redacted]\n${plain}`, "debug", Array(3).fill("[redacted]")]);
  assert.deepEqual([token.length, log[0]!.includes(token.slice(0, 6)), logging.shouldLogVerbose()], [43, false, false]);
});

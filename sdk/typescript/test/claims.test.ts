import assert from "node:assert/strict";
import { test } from "node:test";
import { type PluginApi, createHost, startPlugin } from "@postlude/sdk";
import { chat, eventually, startRig, times } from "./rig.js";

const claimOne = (api: PluginApi, options = {}) => eventually(() => api.claimSessionWork({ waitMs: 1000, ...options }));

test("a pump that takes a few claims at a time gets through a backlog", async (t) => {
  const rig = await startRig(t);
  await rig.install();
  await times(60, (i) => rig.host.endSession(chat(`s${i}`, i === 7 ? "poison" : "hello")));
  const plugin = await rig.run((api) => {
    const pump = async (effectKind?: string) => {
      for (let left = 3, work; left-- > 0 && (work = await api.claimSessionWork({ effectKind, limit: 1 })); ) {
        const poisoned = (await work.transcript.read())[0]!.text === "poison";
        await api.ackSessionWork(work.claimId, poisoned ? { kind: "failed", error: "no", retryable: true } : { kind: "processed" });
      }
    };
    api.on("gateway_start", () => void pump());
    api.onSessionWorkAvailable = ({ effectKind }) => pump(effectKind);
  }, { untilIdle: true });
  await plugin.done;
  const { processed, dead, failures } = await rig.admin("GET", "/v1/consumers/p:learn");
  assert.deepEqual({ processed, dead, failures }, { processed: 59, dead: 1, failures: 5 });
});

test("concurrent calls each get their own answer", async (t) => {
  const rig = await startRig(t);
  const { api } = await rig.run();
  const ended = await Promise.allSettled([chat(".."), { sessionId: "empty", entries: [] }, chat("a/b ?é"), chat("..")].map(rig.host.endSession));
  assert.deepEqual(ended.map((e) => (e.status === "fulfilled" ? e.value.duplicate : e.reason.code)), [false, "INVALID_INPUT", false, true]);
  const claims = (await times(5, () => api.claimSessionWork())).filter((work) => work !== null);
  assert.deepEqual(claims.map((work) => work.sessionId).sort(), ["..", "a/b ?é"]);
  await Promise.all(claims.map((work) => api.ackSessionWork(work.claimId, { kind: "processed" })));
  assert.equal((await rig.host.session("..")).claims[0]?.state, "processed");
  await assert.rejects(api.ackSessionWork(claims[0]!.claimId, { kind: "deferred" }), { code: "STALE_CLAIM" });
  assert.deepEqual(await rig.host.pins(["a/b ?é", "never"]), { pinned: [], unknown: ["never"] });
});

test("a transcript of any size is read in any view", async (t) => {
  const rig = await startRig(t);
  const { api } = await rig.run();
  for (const text of ["short", "é\n😀".repeat(300_000)]) {
    await rig.host.endSession({ entries: [{ role: "tool", text: "noise" }, { role: "user", text }], sessionId: `s${text.length}` });
    const { transcript } = await claimOne(api);
    assert.deepEqual((await transcript.read()).map((entry) => entry.text), ["noise", text]);
    assert.deepEqual((await transcript.read({ view: "conversation" })).map((entry) => entry.seq), [2]);
  }
});

test("a lease renews itself through a crash, and its writes commit with the ack", async (t) => {
  const rig = await startRig(t);
  const { api } = await rig.run();
  const totals = api.runtime.state.openKeyedStore<number>({ namespace: "totals", retention: "retained" });
  await rig.host.endSession(chat("s"));
  const work = await claimOne(api, { leaseMs: 3000 });
  await eventually(async () => (await rig.claimOf("s")).leaseExpiresAt! > work.leaseExpiresAt + 500);
  await rig.gateway.stop("SIGKILL");
  const outageEnd = performance.now() + 3500;
  await eventually(() => performance.now() > outageEnd);
  const refused = assert.rejects(api.ackSessionWork(work.claimId, { kind: "processed", writes: [totals.onAck.add(" ", 1)] }), { code: "PLUGIN_STATE_INVALID_INPUT" });
  await rig.gateway.restart();
  await refused;
  await totals.withClaim(work).register("n", 1);
  assert.deepEqual(await api.ackSessionWork(work.claimId, { kind: "processed", writes: [totals.onAck.add("n", 1)] }), { state: "processed" });
  await assert.rejects(totals.withClaim(work).register("n", 9), { code: "STALE_CLAIM" });
  assert.deepEqual([await totals.lookup("n"), work.signal.aborted, (await rig.claimOf("s")).attemptCount], [2, false, 1]);
});

test("a claim's signal says when it is lost, overdue or released", async (t) => {
  const rig = await startRig(t);
  const { api, stop } = await rig.run();
  await rig.host.endSession(chat("purged"));
  const purged = await claimOne(api, { leaseMs: 1000 });
  await rig.admin("DELETE", "/v1/sessions/purged");
  assert.equal((await eventually(() => purged.signal.reason)).code, "STALE_CLAIM");

  await rig.host.endSession(chat("s"));
  const forgotten = await claimOne(api, { leaseMs: 300, runLimitMs: 1 });
  const again = await claimOne(api);
  await stop();
  assert.deepEqual([forgotten.signal.reason.code, again.attemptCount, again.signal.reason.code], ["RUN_LIMIT", 2, "CLOSED"]);
  assert.deepEqual((await rig.claimOf("s")).attempts.map((attempt) => attempt.result), ["lapsed", "deferred"]);
  assert.equal(await api.claimSessionWork(), null);
});

test("calls fail over, and say what waiting cannot cure", async (t) => {
  const [rig, gone] = await Promise.all([startRig(t), startRig(t)]);
  await gone.gateway.stop();
  const connect = (url: string) => createHost({ url, token: `\ufeff${rig.hostToken}\r\n`, retryBudgetMs: 0 });
  await assert.rejects(connect(gone.gateway.url).endSession(chat("s")), { code: "UNAVAILABLE" });
  assert.equal((await connect(`${gone.gateway.url}, ${rig.gateway.url}/`).endSession(chat("s"))).revision, 1);
  assert.throws(() => connect("ftp://user:secret@127.0.0.1"), { code: "INVALID_INPUT" });
  await assert.rejects(startPlugin(() => {}, { url: rig.gateway.url, token: rig.hostToken }), { code: "FORBIDDEN" });
  await assert.rejects(rig.run(() => assert.fail("broken")), /broken/);

  const { done } = await rig.run();
  const stopped = assert.rejects(done, { code: "UNAUTHENTICATED" });
  for (const { id, plugin } of (await rig.admin("GET", "/v1/tokens")).tokens) if (plugin) await rig.admin("DELETE", `/v1/tokens/${id}`);
  await stopped;
});

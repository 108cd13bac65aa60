import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { after, test } from "node:test";
import type { IngressLifecycle } from "@postlude/sdk";
import { eventually, startRig, times } from "./rig.js";

const rig = await startRig({ after });
const { state } = (await rig.run()).api.runtime;

test("keyed stores", async () => {
  const store = state.openKeyedStore<unknown>({ namespace: "bounded", maxEntries: 2000 });
  await times(1500, (i) => store.register(`k${i}`, i));
  await times(20, (i) => store.register("last", i));
  assert.deepEqual([await store.count(), (await store.entries()).length, await store.consume("last")], [1501, 1501, 19]);
  assert.deepEqual([await store.registerIfAbsent("none", null), await store.registerIfAbsent("none", 1)], [true, false]);
  assert.deepEqual(await store.lookupMany(["none", "last"]), [{ ok: true, value: null }, { ok: true, value: undefined }]);
  assert.deepEqual([await store.deleteIfEqual("none", null), await store.deleteIf("k1", (n) => n === 2), await store.delete("k1")], [true, false, true]);

  const kept = state.openKeyedStore<number>({ namespace: "kept", retention: "retained" });
  assert.equal(await kept.moveEntriesFrom({ namespace: "bounded", entries: [{ sourceKey: "k5", targetKey: "n" }] }), 1);
  const { comparison } = await kept.observe("n");
  await times(10, () => kept.update("n", (n) => n! + 1));
  assert.equal((await kept.compareAndApply("n", comparison, { operation: "delete", action: "delete" })).status, "conflict");
  assert.equal((await kept.entriesInKeyRange({ keyStartInclusive: "a", keyEndExclusive: "z", limit: 1 }))[0]!.value, 15);

  let allowed = true;
  const view = kept.withCurrent({ assertCurrent: () => assert.ok(allowed, "revoked") });
  const [write, read] = [view.add("n", 1), view.lookup("n")];
  allowed = false;
  await Promise.all([assert.rejects(read, /revoked/), assert.rejects(view.clear(), /revoked/)]);
  assert.equal(await write, 16);
});

test("what a store would lose is refused", async () => {
  const store = state.openKeyedStore<unknown>({ namespace: "strict", maxEntries: 1, overflowPolicy: "reject-new" });
  const cycle: unknown[] = [];
  cycle.push(cycle);
  for (const value of [undefined, NaN, { at: new Date() }, new Map(), [1, , 2], 1n, cycle]) {
    await assert.rejects(store.register("k", value), { code: "PLUGIN_STATE_INVALID_INPUT", operation: "register" });
  }
  await store.register("k", 1);
  await assert.rejects(store.register("other", 1), { code: "PLUGIN_STATE_LIMIT_EXCEEDED" });
  await assert.rejects(store.register("k", "x".repeat(17 << 20)), { code: "TOO_LARGE" });
  assert.throws(() => state.openKeyedStore({ namespace: "strict", maxEntries: 2 }), { operation: "open" });
  await assert.rejects(state.openKeyedStore({ namespace: "no way", maxEntries: 1 }).count(), { operation: "open" });
});

test("blobs", async () => {
  const blobs = state.openBlobStore<string>({ namespace: "files", maxEntries: 5, maxBytesPerEntry: 3 << 20, maxBytesPerNamespace: 9 << 20 });
  for (const bytes of [new Uint8Array(), new Uint8Array(randomBytes(3 << 20))]) {
    await blobs.register("file", bytes, "two\nlines");
    const blob = await blobs.lookup("file");
    assert.deepEqual([blob?.metadata, blob?.bytes], ["two\nlines", bytes]);
  }
  await assert.rejects(blobs.register("file", new Uint8Array(4 << 20), ""), { code: "PLUGIN_BLOB_LIMIT_EXCEEDED" });
  assert.equal(await blobs.registerIfAbsent("brief", new Uint8Array(1), "", { ttlMs: 1 }), true);
  await eventually(async () => (await blobs.lookup("brief")) === undefined);
  assert.deepEqual([await blobs.deleteExpired(), await blobs.entries()].map((list) => list.map((blob) => blob.key)), [["brief"], ["file"]]);
});

test("queues", async () => {
  const queue = state.openChannelIngressQueue<string>({ accountId: "plain" });
  await times(3, (i) => queue.enqueue(`e${i}`, `lane${i}`));
  assert.equal((await queue.enqueue("e0", "again")).duplicate, true);
  const claimed = (await queue.claimNext({ deriveLaneKey: (event) => event.payload, blockedLaneKeys: ["lane0"] }))!;
  assert.deepEqual([claimed.id, claimed.laneKey, (await queue.claimNext())?.id], ["e1", "lane1", "e0"]);
  assert.equal(await queue.recoverStaleClaims({ shouldRecover: (claim) => claim.id === "e0" }), 1);
  assert.deepEqual([await queue.complete("e1"), await queue.fail(claimed, { reason: "bad" }), await queue.complete("e2")], [false, true, true]);
  assert.equal((await queue.listFailed())[0]?.reason, "bad");
  assert.equal((await queue.resubmit("e1")).kind, "resubmitted");
  assert.deepEqual([await queue.prune({ completedMaxEntries: 0 }), (await queue.listPending({ limit: 1 })).length], [1, 1]);
});

test("two drains keep each lane in order", async () => {
  const queue = state.openChannelIngressQueue<number>({ accountId: "lanes" });
  await times(40, (i) => queue.enqueue(`e${100 + i}`, i, { laneKey: `${i % 4}` }));
  const seen: number[][] = [[], [], [], []];
  await times(2, () => state.openChannelIngressDrain({
    queue, startLimit: 3, retryPolicy: { baseMs: 1 },
    dispatchClaimedEvent: ({ payload, attempts }) => (payload % 3 === 0 && attempts === 0 ? { kind: "failed-retryable" } : void seen[payload % 4]!.push(payload)),
  }).run({ untilIdle: true }));
  seen.forEach((lane, first) => assert.deepEqual(lane, Array.from({ length: 10 }, (_, i) => first + 4 * i)));
});

test("a drain's failures become dead letters", async () => {
  const drain = state.openChannelIngressDrain<null>({
    accountId: "dead", adoptionStallTimeoutMs: 100, retryPolicy: { maxAttempts: 2, baseMs: 1 },
    resolveNonRetryableFailure: (error) => (error === "fatal" ? { reason: "banned" } : null),
    async dispatchClaimedEvent({ id }, lifecycle) {
      if (id === "stalled") return void (await eventually(() => lifecycle.abortSignal.aborted));
      if (id === "adopted") await lifecycle.onAdopted();
      throw id;
    },
  });
  await Promise.all(["adopted", "fatal", "poison", "stalled"].map((id) => drain.queue.enqueue(id, null)));
  await drain.run({ untilIdle: true });
  assert.deepEqual((await drain.queue.listFailed()).map(({ id, reason, attempts }) => `${id} ${reason} ${attempts}`).sort(),
    ["fatal banned 0", "poison retry-limit-exceeded 2", "stalled retry-limit-exceeded 2"]);
});

test("a deferred event is superseded, abandoned or given back", async () => {
  const held: [string, IngressLifecycle][] = [];
  const next = () => eventually(() => held.shift());
  const drain = state.openChannelIngressDrain<null>({
    accountId: "held", retryPolicy: { maxAttempts: 1, baseMs: 1 },
    shouldSupersedePending: (waiting) => waiting.id === "stop",
    dispatchClaimedEvent: ({ id }, lifecycle) => (held.push([id, lifecycle]), { kind: "deferred" }),
  });
  const running = drain.run();
  await drain.queue.enqueue("slow", null, { laneKey: "chat" });
  const [, slow] = await next();
  assert.deepEqual([...drain.activeLaneKeys()], ["chat"]);
  await drain.queue.enqueue("stop", null, { laneKey: "chat" });
  await (await next())[1].onAbandoned();
  await assert.rejects(slow.onAdopted(), { code: "superseded" });
  assert.equal((await drain.queue.enqueue("slow", null)).kind, "completed");
  assert.equal((await next())[0], "stop");
  drain.dispose();
  await running;
  assert.deepEqual((await drain.queue.listPending()).map(({ id, attempts, lastError }) => [id, attempts, lastError]), [["stop", 1, "turn-abandoned"]]);
});

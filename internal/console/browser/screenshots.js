// Runs made-up traffic through a gateway for a minute, and saves every page, light and dark, in build/.
// docs/console.png is build/overview-light.png.
import { setTimeout as sleep } from "node:timers/promises";
import { launch, startRig } from "./rig.js";

const seconds = Number(process.argv[2] ?? 64);
const chat = [
  { role: "system", kind: "injected", text: "You are working in the repository shop. Prefer small changes." },
  { role: "user", text: "The checkout test fails about one run in ten. Can you find out why?" },
  { role: "assistant", kind: "thinking", text: "A flaky test suggests ordering or time. I will run it repeatedly first." },
  { role: "assistant", text: "I'll run it a few times to see how it fails." },
  { role: "assistant", kind: "toolCall", tool: "Bash", text: '{"command": "go test -run Checkout -count 30 ./cart"}' },
  { role: "tool", kind: "toolResult", tool: "Bash", isError: true, text: "--- FAIL: TestCheckout (0.02s)\n    cart_test.go:41: total is 1999, want 2000\nFAIL" },
  { role: "assistant", text: "The discounts are kept in a map, so they apply in a random order, and each step rounds down.\n\nSorting them by priority before they apply makes the total the same on every run. I made that change, and 200 runs pass." },
  { role: "user", text: "Good. Add a test for two discounts on one item." },
];

const [rig, browser] = await Promise.all([startRig(), launch()]);
try {
  const page = await browser.newPage({ viewport: { width: 1280, height: 800 }, deviceScaleFactor: 1.5 });
  const shoot = async (name) => {
    await page.locator("main[aria-busy=false]").waitFor();
    for (const colorScheme of ["light", "dark"]) {
      await page.emulateMedia({ colorScheme });
      await page.screenshot({ path: `build/${name}-${colorScheme}.png`, fullPage: true });
    }
  };
  const visit = async (name, hash) => {
    await page.goto(`${rig.url}/console#/${hash}`);
    await shoot(name);
  };
  await visit("sign-in", "");
  await page.goto(await rig.link());
  await shoot("empty");

  await rig.admin("PATCH", "config", { claims: { retryBaseMs: 1, maxAttempts: 2 } });
  const [digest, lessons, search] = [
    await rig.install("digest", "summary", { name: "Session digest", version: "1.4.0" }),
    await rig.install("lessons", "extract", { name: "Lessons learnt", version: "0.9.2" }),
    await rig.install("search", "index", { version: "2.1.0" }),
  ];
  const skills = await rig.install("skills", "distil");
  for (const error of [...Array(5).fill("RateLimitError: 429 from the model provider"), "ValueError: the reply is not valid JSON"]) {
    await rig.end(`checkout-${error.length}-${crypto.randomUUID().slice(0, 8)}`, chat, { agentId: "main", outcome: "completed" });
    for (const _ of [1, 2]) await lessons.work(() => ({ kind: "failed", error: `Traceback (most recent call last):\n  File "lessons.py", line 31\n${error}` }));
  }
  const source = (path, files) => ({ path, files, firstScanAt: Date.now(), lastScanAt: Date.now(), lastSessionAt: Date.now(), waiting: 0, masked: 0, missing: 0, problems: [] });
  await rig.admin("POST", "sources", { id: "w", machine: "laptop", sources: [source("~/.claude/projects", 1840), source("~/.codex/sessions", 312)] });

  await page.reload();
  const store = { namespace: "digests", retention: "retained" };
  const summarize = (claim) => ({ kind: "processed", writes: [{ store, op: "register", key: claim.sessionId, value: { turns: 4, topic: "A flaky checkout test" } }] });
  for (const began = Date.now(); Date.now() < began + seconds * 1000; await sleep(250)) {
    const t = (Date.now() - began) / 1000;
    const arriving = Math.round(5 + 2 * Math.sin(t / 2) + 16 * Math.exp(-(((t - 24) / 8) ** 2)));
    await rig.admin("POST", "batch/sessions", { calls: Array.from({ length: arriving }, () => ({ sessionId: crypto.randomUUID(), entries: chat })) });
    await digest.work(summarize, 30, 0);
    for (const [plugin, limit] of [[search, 14], [lessons, 9], [skills, 12]]) await plugin.work(() => ({ kind: "processed" }), limit, 0);
    if (t > seconds - 8) await rig.admin("PATCH", "consumers/skills:distil", { paused: true });
  }
  await lessons.call("POST", "claims", { limit: 4 });
  await page.waitForResponse("**/v1/status");
  await shoot("overview");

  const { claims } = await rig.admin("GET", "dlq");
  await visit("dead", "dead");
  await page.getByRole("button", { name: "Discard" }).first().click();
  await shoot("confirm");
  await visit("session", `session?id=${claims[0].sessionId}`);
  await page.getByRole("button", { name: "Everything" }).click();
  await page.locator("summary").last().click();
  await shoot("session-full");
  await visit("plugin", "plugin?id=digest");
  await visit("store", "store?plugin=digest&kind=keyed&name=digests&retained=true&prefix=a0");
  await page.setViewportSize({ width: 390, height: 800 });
  await visit("phone", "");
} finally {
  await Promise.all([browser.close(), rig.close()]);
}

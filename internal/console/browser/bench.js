// Times each page in a real browser, from its address to its first frame.
import { launch, startRig } from "./rig.js";

const batch = 1000;
const entries = (count) => Array.from({ length: count }, (_, i) => ({ role: i % 2 ? "assistant" : "user", text: "Some words. ".repeat(80) }));

/** Leaves a dead claim for each of so many sessions, beside so many idle plugins. */
async function stock(rig, sessions, plugins) {
  const plugin = await rig.install("p", "learn");
  for (let first = 0; first < sessions; first += batch) {
    await rig.admin("POST", "batch/sessions", { calls: Array.from({ length: batch }, (_, i) => ({ sessionId: `s${first + i}`, entries: entries(4) })) });
    await plugin.work(() => ({ kind: "failed", error: "no", retryable: false }), batch);
  }
  await rig.end("long", entries(sessions));
  for (let i = 1; i < plugins; i++) await rig.install(`p${i}`, "learn");
}

const browser = await launch();
for (const [sessions, plugins] of [[5000, 100], [50_000, 1000]]) {
  const rig = await startRig();
  try {
    await stock(rig, sessions, plugins);
    const page = await browser.newPage();
    await page.goto(await rig.link());
    await page.locator("main[aria-busy=false]").waitFor();
    for (const hash of ["sessions", "session?id=long", "dead", "dead-claims?consumer=p:learn&group=no", "plugins", "plugin?id=p", ""]) {
      const ms = await page.evaluate(async (hash) => {
        const began = performance.now();
        await new Promise((resolve) => {
          new MutationObserver(resolve).observe(document.querySelector("main"), { childList: true });
          location.hash = `#/${hash}`;
        });
        await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
        return performance.now() - began;
      }, hash);
      console.log(`${sessions} sessions, ${plugins} plugins`.padEnd(32), (await page.title()).padEnd(28), ms.toFixed().padStart(5), "ms");
    }
    await page.close();
  } finally {
    await rig.close();
  }
}
await browser.close();

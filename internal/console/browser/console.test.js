import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { after, before, test } from "node:test";
import { launch, startRig } from "./rig.js";

let browser;
before(async () => (browser = await launch()));
after(() => browser.close());

/** A test with its own gateway and browser profile. It fails on a script error, an alert, or a request to elsewhere. */
function scenario(name, play) {
  test(name, async (t) => {
    const [rig, context] = await Promise.all([startRig(), browser.newContext()]);
    t.after(() => Promise.all([context.close(), rig.close()]));
    const page = await context.newPage();
    const mishaps = [];
    page.on("pageerror", (error) => mishaps.push(error.message));
    page.on("dialog", (dialog) => (mishaps.push(dialog.message()), dialog.dismiss()));
    page.on("request", (request) => request.url().startsWith(rig.url + "/") || mishaps.push(request.url()));
    await play({
      t, rig, page, context,
      open: async (caller) => (await page.goto(await rig.link(caller)), page.getByRole("heading", { name: "Overview" }).waitFor()),
      sees: (text) => page.getByText(text).first().waitFor(),
      follow: (name) => page.getByRole("link", { name, exact: true }).first().click(),
      press: (name) => page.getByRole("button", { name }).first().click(),
    });
    assert.deepEqual(mishaps, []);
  });
}

const consumer = async (rig) => (await rig.admin("GET", "status")).consumers[0];

scenario("a link signs in once, and the login survives a restart", async ({ rig, page, context, sees, press, follow }) => {
  await page.goto(`${rig.url}/console`);
  await sees("gateway console");
  const link = await rig.link();
  await page.goto(link);
  await sees("No consumers yet");
  assert.doesNotMatch(page.url(), /code/);
  assert.deepEqual(await context.cookies(), []);

  const stranger = await browser.newPage();
  await stranger.goto(link);
  await stranger.getByText("This link has been used").waitFor();
  await stranger.close();

  await rig.stop();
  await sees("Reconnecting");
  await follow("Plugins");
  await sees("The gateway does not answer");
  await rig.restart();
  await press("Try again");
  await sees("No plugins yet");
  await press("Sign out");
  await sees("You have signed out");
  assert.equal(await page.evaluate(() => localStorage.length), 0);
});

scenario("empty pages say what to do, and revoking the token ends the login", async ({ rig, open, sees, follow }) => {
  const { id, token } = await rig.admin("POST", "tokens", { role: "admin" });
  await open(rig.as(token));
  await sees("gateway plugin new");
  await sees("gateway watch");
  for (const [tab, advice] of [["Dead letters", "No dead letters"], ["Sessions", "gateway import"], ["Plugins", "gateway plugin install"]]) {
    await follow(tab);
    await sees(advice);
  }
  await rig.admin("DELETE", `tokens/${id}`);
  await sees("Your login has ended");
});

scenario("the overview is live, and keeps the keyboard's place", async ({ rig, page, open, sees }) => {
  const notes = await rig.install("notes", "work");
  await open();
  const focused = () => page.evaluate(() => document.activeElement.ariaLabel);
  for (let presses = 0; (await focused()) !== "Pause notes:work"; presses++) {
    assert.ok(presses < 5, "Tab reaches the button");
    await page.keyboard.press("Tab");
  }
  for (const id of ["a", "b", "c"]) await rig.end(id);
  await notes.work(() => ({ kind: "processed" }));
  await rig.install("earlier", "row");
  await sees("earlier:row");
  await page.getByRole("img", { name: /Backlog.*at most [23]/ }).waitFor();
  await page.getByRole("img", { name: /Throughput.*at most (0\.|1)/ }).waitFor();

  for (const [key, paused, label] of [["Enter", true, "Resume notes:work"], ["Space", false, "Pause notes:work"]]) {
    await page.keyboard.press(key);
    await page.getByRole("button", { name: label }).waitFor();
    assert.equal(await focused(), label);
    assert.equal((await rig.admin("GET", "consumers/notes:work")).paused, paused);
  }
});

scenario("dead letters are redriven and discarded by exactly their group", async ({ rig, page, open, sees, follow }) => {
  const notes = await rig.install("notes", "work");
  for (const [id, error] of [["a", "timeout"], ["b", "timeout"], ["c", "timeout in the parser"]]) {
    await rig.end(id);
    await notes.kill(error);
  }
  await open();
  await sees("It has 3 dead claims");
  await follow("3");
  await page.getByRole("button", { name: "Discard" }).first().press("Enter");
  await sees("Discard 2 dead claims?");
  await page.keyboard.press("Enter"); // on Cancel
  await page.getByRole("dialog").waitFor({ state: "detached" });
  assert.equal((await consumer(rig)).dead, 3);

  await page.keyboard.press("Enter");
  await page.getByRole("dialog").waitFor();
  await page.keyboard.press("Tab");
  await page.keyboard.press("Enter");
  await sees("Discarded 2 claims");
  await sees("1 claim, by error");
  await follow("timeout in the parser");
  await page.getByRole("link", { name: "c", exact: true }).waitFor();
  await page.getByRole("button", { name: "Redrive" }).click();
  await page.getByRole("dialog").getByRole("button", { name: "Redrive" }).click();
  await sees("No dead letters");
  const { pending, dead, released } = await consumer(rig);
  assert.deepEqual({ pending, dead, released }, { pending: 1, dead: 0, released: 2 });
});

scenario("foreign text stays text on every page", async ({ rig, page, open, sees, follow, press }) => {
  const markup = `<img src=x onerror=alert(1)><script>alert(2)</script>"'&amp;`;
  const id = `${markup}/?#%2F`;
  const notes = await rig.install("notes", "work", { name: markup });
  await rig.end(id, [
    { role: "user", text: `said ${markup} \u001b[2J \u202egnp.exe [link](javascript:alert(3))` },
    { role: "tool", kind: "toolResult", tool: markup, text: `ran ${markup}` },
    { role: "assistant", text: "w".repeat(1_000_000) },
  ], { agentId: markup, laneId: markup });
  await notes.kill(`failed ${markup}`);
  await notes.call("POST", "state/keyed/register", { store: { namespace: "kept", retention: "retained" }, key: `key ${markup}`, value: "<b>bold</b>" });
  await rig.admin("POST", "sources", { id: "w", machine: markup, sources: [{ path: markup, problems: [`lost ${markup}`] }] });
  const inert = async (text) => {
    await sees(text);
    assert.equal(await page.locator("main :is(img, script, b, a:not([href^='#/']))").count(), 0);
    assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), "the page is no wider than the window");
  };

  await open();
  await inert(`lost ${markup}`);
  await follow("Dead letters");
  await inert(`failed ${markup}`);
  await follow(`failed ${markup}`);
  await follow(id);
  await inert(`said ${markup} \\u001b[2J \\u202egnp.exe`);
  await inert(`failed ${markup}`);
  await sees("998,500 more characters");
  await press("Everything");
  await page.locator("summary").press("Enter");
  await page.locator("details .text", { hasText: `ran ${markup}` }).waitFor();
  await follow("Plugins");
  await inert(markup);
  await follow("notes");
  await follow("kept");
  await inert(`key ${markup}`);
  await inert("<b>bold</b>");
});

scenario("long transcripts and lists come a page at a time", async ({ rig, page, open, sees, follow, press }) => {
  await rig.end("long", Array.from({ length: 450 }, (_, i) => ({ role: "user", text: `line ${i + 1} é` })));
  await rig.admin("POST", "batch/sessions", { calls: Array.from({ length: 100 }, (_, i) => ({ sessionId: `s${i}`, entries: [{ role: "user", text: "hi" }] })) });
  await open();
  await follow("Sessions");
  await press("Show more");
  await follow("long");
  for (const shown of [200, 400, 450]) {
    await sees(`line ${shown} é`);
    assert.equal(await page.locator(".entries > li").count(), shown);
    await (shown < 450 ? press("Show more") : sees("That is all"));
  }
  await follow("Sessions");
  await page.getByRole("searchbox").fill("nowhere");
  await page.keyboard.press("Enter");
  await sees("This page cannot be shown");
});

scenario("the policy refuses markup, inline styles and other origins", async ({ t, page, open }) => {
  const neighbour = await startNeighbour(t);
  await open();
  const refused = await page.evaluate(async (url) => {
    const directives = new Set();
    const heard = new Promise((resolve) => addEventListener("securitypolicyviolation", (event) => directives.add(event.effectiveDirective).size === 3 && resolve()));
    try {
      document.body.innerHTML = "<b>markup</b>";
    } catch {
      document.body.setAttribute("style", "display: none");
    }
    await fetch(url).catch(() => {});
    await heard;
    return [...directives].sort();
  }, neighbour.url);
  assert.deepEqual(refused, ["connect-src", "require-trusted-types-for", "style-src-attr"]);
  assert.deepEqual(neighbour.requests, []);
});

scenario("a page on another port can neither see the login nor act with it", async ({ t, rig, context, open }) => {
  await rig.install("notes", "work");
  await open();
  const neighbour = await startNeighbour(t, `<iframe src="${rig.url}/console"></iframe>`);
  const other = await context.newPage();
  await other.goto(neighbour.url);
  assert.ok(neighbour.requests.every(({ cookie, authorization }) => !cookie && !authorization));
  assert.equal(await other.evaluate(() => localStorage.length), 0);
  assert.equal(await other.frames()[1].locator(".brand").count(), 0);

  const redrive = other.waitForResponse("**/redrive");
  const outcomes = await other.evaluate((url) => Promise.allSettled([
    fetch(`${url}/v1/status`, { credentials: "include" }),
    fetch(`${url}/v1/consumers/notes:work`, { method: "PATCH", credentials: "include", body: '{"paused": true}' }),
    fetch(`${url}/v1/dlq/redrive`, { method: "POST", mode: "no-cors", credentials: "include", body: '{"consumerId": "notes:work"}' }),
  ]).then((results) => results.slice(0, 2).map((result) => result.status)), rig.url);
  assert.deepEqual(outcomes, ["rejected", "rejected"]);
  assert.equal((await redrive).status(), 401);
  assert.equal((await consumer(rig)).paused, false);
});

/** Another web server on the same host. */
async function startNeighbour(t, html = "") {
  const requests = [];
  const server = createServer((request, response) => {
    requests.push(request.headers);
    response.writeHead(200, { "Content-Type": "text/html" }).end(html);
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  t.after(() => (server.close(), server.closeAllConnections()));
  return { url: `http://127.0.0.1:${server.address().port}/`, requests };
}

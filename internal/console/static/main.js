// Signs in, and shows the page that the address names.
import { login, signIn, signOut, signedIn } from "./api.js";
import { deadClaims, deadGroups } from "./dead.js";
import { h, part, put } from "./dom.js";
import { pollMs, refresh, repeat } from "./live.js";
import { overview } from "./overview.js";
import { action, empty, heading, toast } from "./parts.js";
import { plugin, plugins, store } from "./plugins.js";
import { session, sessions } from "./sessions.js";

/** @typedef {(root: HTMLElement, query: URLSearchParams, signal: AbortSignal) => Promise<void>} Page fills root. The signal says that the reader has left. */

/** @type {Map<string, [section: string, page: Page]>} */
const pages = new Map([
  ["", ["overview", overview]],
  ["dead", ["dead", deadGroups]],
  ["dead-claims", ["dead", deadClaims]],
  ["sessions", ["sessions", sessions]],
  ["session", ["sessions", session]],
  ["plugins", ["plugins", plugins]],
  ["plugin", ["plugins", plugin]],
  ["store", ["plugins", store]],
]);

const main = part("main");
let visit = new AbortController();

/** @param {import("./dom.js").Child[]} content */
function present(...content) {
  put(main, ...content);
  main.ariaBusy = "false";
  document.title = `${main.querySelector("h1")?.textContent} · Postlude`;
  scrollTo(0, 0);
  main.focus({ preventScroll: true });
}

/** @param {string} why */
function showSignIn(why) {
  visit.abort();
  part("nav").hidden = true;
  present(h("div", { class: "gate card" }, h("h1", {}, "Sign in"), empty(why, "Run this command, and open the link that it prints.", "gateway console")));
}

async function show() {
  visit.abort();
  const { signal } = (visit = new AbortController());
  const code = /^#code=(.*)/.exec(location.hash)?.[1];
  if (code !== undefined) {
    history.replaceState(null, "", "#/");
    const failure = await signIn(code).catch((/** @type {Error} */ error) => error.message);
    if (failure && !signedIn()) return showSignIn(failure.split(":")[0]);
  }
  if (!signedIn()) return showSignIn("The console opens with a one-time link.");

  const [, name = "", query] = /^#\/([^?]*)(.*)/.exec(location.hash) ?? [];
  const [section, page] = pages.get(name) ?? ["overview", overview];
  part("nav").hidden = false;
  for (const tab of part("nav").querySelectorAll("a")) tab.ariaCurrent = tab.dataset.section === section ? "page" : null;
  main.ariaBusy = "true";
  const root = h("div", { class: "page" });
  await page(root, new URLSearchParams(query), signal).catch((error) =>
    put(root, heading("This page cannot be shown", error.message, action("Try again", show))));
  if (!signal.aborted) present(root);
}

login.addEventListener("end", (event) => showSignIn(/** @type {CustomEvent<string>} */ (event).detail));
part("#leave").onclick = () => signOut().catch((error) => toast(error.message, "bad"));
addEventListener("hashchange", show);
void repeat(pollMs, refresh);
await show();

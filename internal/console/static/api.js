// Calls the gateway. The login is a header and not a cookie: a cookie would go to every
// other port of this host, and would ride along on requests that other sites cause.

/** @typedef {Record<string, string | number | boolean | undefined>} Query */
/** @typedef {{query?: Query, body?: object, signal?: AbortSignal}} Options */

const loginKey = "postlude.login";

/** Tells of a login that has ended, with a CustomEvent "end" whose detail says why. */
export const login = new EventTarget();

export const signedIn = () => localStorage.getItem(loginKey) !== null;

/** @param {string} code */
export async function signIn(code) {
  /** @type {Wire["ConsoleLogin"]} */
  const { token } = await call("POST", "console/logins", { body: { code } });
  localStorage.setItem(loginKey, token);
}

export async function signOut() {
  await call("DELETE", "console/logins");
  end("You have signed out.");
}

/** @param {string} why */
function end(why) {
  localStorage.removeItem(loginKey);
  login.dispatchEvent(new CustomEvent("end", { detail: why }));
}

/** @param {Query} query */
export function search(query) {
  const text = String(new URLSearchParams(Object.entries(query).flatMap(([name, value]) => (value === undefined ? [] : [[name, String(value)]]))));
  return text && "?" + text;
}

/** An id as one part of a path. @param {string} id */
export function segment(id) {
  if (id === "." || id === "..") throw new Error(`A browser cannot ask for the id "${id}". Use the gateway command for it.`);
  return encodeURIComponent(id);
}

/** @param {string} method @param {string} path @param {Options} options */
async function request(method, path, { query = {}, body, signal }) {
  const token = localStorage.getItem(loginKey);
  const headers = { Authorization: `Bearer ${token}`, "Content-Type": "application/json" };
  const response = await fetch(`v1/${path}${search(query)}`, { method, headers, body: JSON.stringify(body), signal, cache: "no-store" }).catch((error) => {
    throw signal?.aborted ? error : new Error("The gateway does not answer.");
  });
  if (response.ok) return response;
  const { detail = `The gateway answered ${response.status}.` } = await response.json().catch(() => ({}));
  const exchanging = method === "POST" && path === "console/logins";
  // Another tab may have signed in meanwhile.
  if (response.status === 401 && !exchanging && [token, null].includes(localStorage.getItem(loginKey))) end("Your login has ended.");
  throw new Error(detail[0].toUpperCase() + detail.slice(1));
}

/**
 * @template T
 * @param {string} method @param {string} path @param {Options} options
 * @returns {Promise<T>}
 */
export const call = (method, path, options = {}) => request(method, path, options).then((response) => response.json());

/**
 * Yields an answer's JSON lines. Leaving the loop ends the download.
 * @template T
 * @param {string} path @param {Options} options
 * @returns {AsyncGenerator<T>}
 */
export async function* lines(path, options) {
  const { body } = await request("GET", path, options);
  if (!body) return;
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  try {
    for (let begun = "", chunk; !(chunk = await reader.read()).done; ) {
      const [end, ...further] = chunk.value.split("\n");
      const whole = [begun + end, ...further];
      begun = whole.pop() ?? "";
      for (const line of whole) yield JSON.parse(line);
    }
  } finally {
    await reader.cancel();
  }
}

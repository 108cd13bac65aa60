import http from "node:http";
import https from "node:https";
import { PostludeError, messageOf, refusal } from "./errors.js";
import type { Wire } from "./wire.js";

/** One call of a route. It is a POST if it has a body, and else a GET. */
export interface Request {
  path: string;
  query?: object;
  body?: string | Uint8Array;
  /** It may be sent again when it is unknown whether it was applied. A GET always may. */
  repeatable?: boolean;
  /** How long the gateway may stay silent. 0 is for ever. */
  silenceMs?: number;
  signal?: AbortSignal;
}

const defaultSilenceMs = 60_000;
const connectMs = 3000;
const idleMs = 30_000; // below the gateway's, so that it never closes a connection as we reuse it

/** The connections to one node. */
export class Transport {
  readonly #url: URL;
  readonly #protocol: typeof http | typeof https;
  readonly #agent: http.Agent;
  readonly #headers: http.OutgoingHttpHeaders;

  constructor(address: string, token: string) {
    const text = address.includes("://") ? address : `http://${address}`;
    const url = URL.canParse(text) ? new URL(text) : undefined;
    if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password || url.search) {
      // The address is not quoted, since it may hold a password.
      throw new PostludeError("INVALID_INPUT", "a gateway URL is malformed: use the form http://127.0.0.1:7480");
    }
    this.#url = url;
    this.#protocol = url.protocol === "https:" ? https : http;
    this.#agent = new this.#protocol.Agent({ keepAlive: true, timeout: idleMs });
    this.#headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
  }

  /** Sends a request once, and yields its answer as it comes. Redirects are not followed. */
  async *send(request: Request): AsyncGenerator<Buffer> {
    let connected = false;
    try {
      const response = await this.#open(request, () => (connected = true));
      if (response.statusCode !== 200) throw this.#refusal(response.statusCode ?? 0, await collect(response));
      yield* response;
    } catch (cause) {
      request.signal?.throwIfAborted();
      if (cause instanceof PostludeError) throw cause;
      const [code, what] = connected ? ["OUTCOME_UNKNOWN", "the connection failed to"] : ["UNAVAILABLE", "no gateway answers at"];
      throw new PostludeError(code, `${what} ${this.#url.origin}: ${messageOf(cause)}`, undefined, { cause });
    }
  }

  #open({ path, query = {}, body, silenceMs = defaultSilenceMs, signal }: Request, onConnect: () => void) {
    const search = new URLSearchParams(Object.entries(query).filter(([, value]) => value !== undefined)).toString();
    return new Promise<http.IncomingMessage>((resolve, reject) => {
      const outgoing = this.#protocol.request(this.#url, {
        path: this.#url.pathname.replace(/\/+$/, "") + path + (search && `?${search}`),
        method: body === undefined ? "GET" : "POST",
        headers: this.#headers,
        agent: this.#agent,
        timeout: connectMs,
        signal,
      }, resolve);
      outgoing.on("socket", (socket) => {
        if (outgoing.reusedSocket) onConnect();
        else socket.once(this.#protocol === https ? "secureConnect" : "connect", onConnect);
      });
      outgoing.setTimeout(silenceMs); // once connected
      outgoing.on("timeout", () => outgoing.destroy(new Error("no answer came in time"))).on("error", reject).end(body);
    });
  }

  #refusal(status: number, body: Buffer): PostludeError {
    try {
      const problem = JSON.parse(body.toString()) as Wire["Error"];
      if (problem.code) return refusal(problem);
    } catch {
      // A proxy has answered.
    }
    const code = status === 503 || status === 429 ? "UNAVAILABLE" : status >= 500 ? "OUTCOME_UNKNOWN" : "INVALID_INPUT";
    return new PostludeError(code, `${this.#url.origin} answered ${status}, as no Postlude gateway does: check the URL, and any proxy before it`);
  }

  close(): void {
    this.#agent.destroy();
  }
}

export async function collect(chunks: AsyncIterable<Buffer>): Promise<Buffer> {
  const all: Buffer[] = [];
  for await (const chunk of chunks) all.push(chunk);
  return Buffer.concat(all);
}

/** Yields the values of JSON lines, however long each is. Blank lines are keep-alives. */
export async function* jsonLines<Line>(chunks: AsyncIterable<Buffer>): AsyncGenerator<Line> {
  let begun: Buffer[] = [];
  for await (let chunk of chunks) {
    for (let end; (end = chunk.indexOf("\n")) >= 0; chunk = chunk.subarray(end + 1)) {
      const line = Buffer.concat([...begun, chunk.subarray(0, end)]).toString();
      begun = [];
      if (line) yield JSON.parse(line) as Line;
    }
    begun.push(chunk);
  }
}

/** Escapes an id as one segment of a path. */
export const segment = (id: string) => encodeURIComponent(id).replaceAll(".", "%2E");

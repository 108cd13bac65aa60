import { Backoff } from "./backoff.js";
import { PostludeError, codeOf, transient } from "./errors.js";
import { addSecret } from "./secrets.js";
import { type Request, Transport, collect, jsonLines } from "./transport.js";

export interface ConnectOptions {
  /** One URL, or a cluster's separated by commas. Default: POSTLUDE_URL, or else 127.0.0.1:7480. */
  url?: string;
  /** Default: POSTLUDE_TOKEN. */
  token?: string;
  /** How long a call may go on failing before it is given up. Default 20 seconds. */
  retryBudgetMs?: number;
}

const feedSilenceMs = 45_000; // three missed keep-alives

/** Calls a gateway, or any node of a cluster. */
export class Client {
  readonly #nodes: Transport[];
  readonly #budgetMs: number;
  #preferred = 0;
  #closed = false;

  constructor({ url = process.env.POSTLUDE_URL ?? "", token = process.env.POSTLUDE_TOKEN ?? "", retryBudgetMs = 20_000 }: ConnectOptions) {
    const secret = token.trim();
    if (!/^[ -~]{6,}$/.test(secret)) throw new PostludeError("UNAUTHENTICATED", "the token is missing or malformed: set POSTLUDE_TOKEN to the token alone");
    addSecret(secret);
    this.#nodes = (url.match(/[^\s,]+/g) ?? ["127.0.0.1:7480"]).map((address) => new Transport(address, secret));
    this.#budgetMs = retryBudgetMs;
  }

  get nodeCount(): number {
    return this.#nodes.length;
  }

  /** Sends a request to one node. If that is in trouble, the next request goes to another. */
  async *stream(request: Request): AsyncGenerator<Buffer> {
    if (this.#closed) throw new PostludeError("CLOSED", "the connection to the gateway has been closed");
    const node = this.#preferred;
    try {
      yield* this.#nodes[node]!.send(request);
    } catch (error) {
      if (transient(error) && this.#preferred === node) this.#preferred = (node + 1) % this.nodeCount;
      throw error;
    }
  }

  async attempt<Answer>(request: Request): Promise<Answer> {
    return JSON.parse((await collect(this.stream(request))).toString()) as Answer;
  }

  /** Repeats an attempt while it is known not to have been applied, or is safe to repeat. */
  async retry<Answer>(repeatable: boolean, attempt: () => Promise<Answer>, budgetMs = this.#budgetMs): Promise<Answer> {
    let pause: Backoff | undefined, giveUp: number | undefined, unknown: unknown;
    for (let failures = 1; ; failures++) {
      try {
        return await attempt();
      } catch (error) {
        if (repeatable ? !transient(error) : codeOf(error) !== "UNAVAILABLE") throw error;
        if (codeOf(error) === "OUTCOME_UNKNOWN") unknown = error; // a later UNAVAILABLE would say that nothing was applied
        if (failures % this.nodeCount !== 0) continue;
        if (performance.now() >= (giveUp ??= performance.now() + budgetMs)) throw unknown ?? error;
        await (pause ??= new Backoff()).wait();
      }
    }
  }

  call<Answer>(request: Request): Promise<Answer> {
    return this.retry(request.repeatable ?? request.body === undefined, () => this.attempt<Answer>(request));
  }

  post<Answer>(path: string, body: object, options?: Partial<Request>): Promise<Answer> {
    return this.call({ path, body: JSON.stringify(body), ...options });
  }

  /** Yields the lines of an answer that ends. Only getting the first is retried. */
  async *lines<Line>(request: Request): AsyncGenerator<Line> {
    const [first, rest] = await this.retry(true, async () => {
      const lines = jsonLines<Line>(this.stream(request));
      return [await lines.next(), lines] as const;
    });
    try {
      if (!first.done) yield first.value;
      yield* rest;
    } finally {
      await rest.return(undefined);
    }
  }

  /** Yields an endless answer's lines through any outage, until the signal or an error that waiting cannot cure. */
  async *follow<Line>(path: string, signal: AbortSignal, query?: object): AsyncGenerator<Line> {
    for (const pause = new Backoff(); !signal.aborted; await pause.wait(signal)) {
      try {
        for await (const line of jsonLines<Line>(this.stream({ path, query, signal, silenceMs: feedSilenceMs }))) {
          pause.reset();
          yield line;
        }
      } catch (error) {
        if (!signal.aborted && !transient(error)) throw error;
      }
    }
  }

  /** Ends the calls under way, and refuses new ones. */
  close(): void {
    this.#closed = true;
    for (const node of this.#nodes) node.close();
  }
}

import { Backoff, sleep, timerLimit } from "./backoff.js";
import type { Client } from "./client.js";
import { codeOf, transient } from "./errors.js";
import type { Request } from "./transport.js";

const minSilenceMs = 2000; // spares a very short lease from being given up for one slow answer

/** Renews a lease until the returned function is called, and calls lose if it cannot. Until a renewal is due it is only a timer. */
export function keepLease(client: Client, renewal: Request, termMs: number, lose: (cause: unknown) => void): () => void {
  const granted = performance.now();
  let renewing: AbortController | undefined;
  const timer = setTimeout(() => {
    const { signal } = (renewing = new AbortController());
    const silenceMs = timerLimit(Math.max(termMs / 3 / client.nodeCount, minSilenceMs));
    keep(client, { ...renewal, silenceMs }, termMs, granted, signal).catch((error) => signal.aborted || lose(error));
  }, timerLimit(termMs / 3));
  return () => {
    clearTimeout(timer);
    renewing?.abort();
  };
}

// Silence may hide a gateway that is leasing the claim to someone else, so it is
// borne only until the lease ends. While every node refuses connections nobody
// can lease anything, and the gateway that starts gives the lease a fresh term.
async function keep(client: Client, renewal: Request, termMs: number, renewed: number, signal: AbortSignal): Promise<void> {
  for (let pause = new Backoff(), down = false; !signal.aborted; ) {
    const asked = performance.now();
    const failures = await askEach(client, renewal);
    const wasDown: boolean = down;
    down = failures.length > 0 && failures.every((error) => refused(error) || (wasDown && codeOf(error) === "UNAVAILABLE" && !error.cause));
    if (failures.length === 0 || down) renewed = asked;
    else if (performance.now() - renewed >= termMs) throw failures[0];
    await sleep(Math.min(asked + termMs / 3 - performance.now(), failures.length > 0 ? pause.next() : Infinity), signal);
  }
}

/** Returns each node's failure, or none once one has renewed the lease. */
async function askEach(client: Client, renewal: Request): Promise<Error[]> {
  const failures: Error[] = [];
  while (failures.length < client.nodeCount) {
    try {
      await client.attempt(renewal);
      return [];
    } catch (error) {
      if (!transient(error)) throw error;
      failures.push(error as Error);
    }
  }
  return failures;
}

const refused = (error: Error) => (error.cause as NodeJS.ErrnoException | undefined)?.code === "ECONNREFUSED";

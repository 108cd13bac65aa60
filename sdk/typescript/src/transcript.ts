import type { Client } from "./client.js";
import type { Wire } from "./wire.js";

export type Entry = Wire["Entry"];
export type View = NonNullable<Wire["ClaimRequest"]["inline"]>;

export interface TranscriptQuery {
  /** Default: the view that the work was claimed with. */
  view?: View;
  /** Default: the start of the claim's range. 1 gives the session so far. */
  fromSeq?: number;
}

/** Reads the transcript of a claim whose lease is held. */
export class Transcript implements AsyncIterable<Entry> {
  readonly #client: Client;
  readonly #claim: Wire["Claim"];
  readonly #view: View;

  constructor(client: Client, claim: Wire["Claim"], view: View) {
    this.#client = client;
    this.#claim = claim;
    this.#view = view;
  }

  /** Yields entries as they arrive. A transcript that is cut short ends with an error. */
  async *entries({ view = this.#view, fromSeq }: TranscriptQuery = {}): AsyncGenerator<Entry> {
    const inline = view === this.#view && fromSeq === undefined && (this.#claim.entries as Entry[] | undefined);
    // A slow reader makes the connection silent, so silence is no sign of trouble.
    yield* inline || this.#client.lines<Entry>({ path: this.#claim.transcript, query: { view, fromSeq }, silenceMs: 0 });
  }

  /** Returns all the entries at once. */
  async read(query?: TranscriptQuery): Promise<Entry[]> {
    const all: Entry[] = [];
    for await (const entry of this.entries(query)) all.push(entry);
    return all;
  }

  [Symbol.asyncIterator](): AsyncGenerator<Entry> {
    return this.entries();
  }
}

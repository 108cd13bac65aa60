import { setImmediate } from "node:timers/promises";
import type { Client } from "./client.js";
import { PostludeError, refusal } from "./errors.js";
import type { Wire } from "./wire.js";

export const maxBatch = 1000;
const maxBatchLength = 2 << 20;
const maxCallBytes = (16 << 20) - '{"calls":[]}'.length;

export interface Waiter<Answer> {
  resolve(answer: Answer): void;
  reject(error: unknown): void;
}

interface Call<Answer> extends Waiter<Answer> {
  json: string;
}

/** Sends calls through a batch route in the order they were made. Those made while a request is under way share the next. */
export class Batcher<Answer> {
  readonly #batches: Call<Answer>[][] = [];
  #lastLength = 0;
  #sending = false;

  constructor(
    private readonly client: Client,
    private readonly path: string,
  ) {}

  async call(json: string, repeatable: boolean, budgetMs?: number): Promise<Answer> {
    if (json.length > maxBatchLength && Buffer.byteLength(json) > maxCallBytes) {
      // The gateway might hang up on it, which would look like a reason to retry.
      throw new PostludeError("TOO_LARGE", `the call has more than ${maxCallBytes} bytes as JSON, the most that a request holds`);
    }
    return this.client.retry(repeatable, () => new Promise((resolve, reject) => this.#add({ json, resolve, reject })), budgetMs);
  }

  #add(call: Call<Answer>): void {
    const last = this.#batches.at(-1);
    this.#lastLength += call.json.length;
    if (last && last.length < maxBatch && this.#lastLength <= maxBatchLength) {
      last.push(call);
    } else {
      this.#batches.push([call]);
      this.#lastLength = call.json.length;
    }
    if (!this.#sending) void this.#sendAll();
  }

  async #sendAll(): Promise<void> {
    this.#sending = true;
    while (this.#batches.length > 0) {
      await setImmediate(); // lets the calls of this turn of the event loop join
      await this.#send(this.#batches.shift()!);
    }
    this.#sending = false;
  }

  async #send(calls: Call<Answer>[]): Promise<void> {
    try {
      const body = `{"calls":[${calls.map((call) => call.json).join()}]}`;
      const { results } = await this.client.attempt<{ results: { answer?: Answer; error?: Wire["Error"] }[] }>({ path: this.path, body });
      calls.forEach((call, i) => {
        const { answer = {} as Answer, error } = results[i]!;
        if (error) call.reject(refusal(error));
        else call.resolve(answer);
      });
    } catch (error) {
      for (const call of calls) call.reject(error);
    }
  }
}

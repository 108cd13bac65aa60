import type { Client } from "./client.js";
import type { Logger } from "./logging.js";

/** What the parts of one running plugin share. */
export interface Context {
  pluginId: string;
  client: Client;
  log: Logger;
  /** Aborts when the plugin begins to stop. */
  stopping: AbortSignal;
  /** Stops the plugin for an error that waiting cannot cure. */
  fail(error: unknown): void;
  /** What a stop gives time to finish. */
  unfinished: Set<Promise<unknown>>;
}

export function finishBeforeStop<Value>({ unfinished }: Context, work: Promise<Value>): Promise<Value> {
  const forget = () => unfinished.delete(work);
  unfinished.add(work);
  return work.finally(forget);
}

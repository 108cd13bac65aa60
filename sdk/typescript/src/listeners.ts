import type { Logger } from "./logging.js";

/** Callbacks that are called in order. One's failure is logged, and spares the others. */
export class Listeners<Value> {
  readonly #all = new Set<{ listener: (value: Value) => unknown }>();

  constructor(private readonly log: Logger) {}

  get size(): number {
    return this.#all.size;
  }

  /** Returns a function that unsubscribes. */
  add(listener: (value: Value) => unknown): () => void {
    const entry = { listener };
    this.#all.add(entry);
    return () => void this.#all.delete(entry);
  }

  /** Resolves once all have settled. */
  async emit(value: Value): Promise<void> {
    await Promise.all([...this.#all].map(async ({ listener }) => {
      try {
        await listener(value);
      } catch (error) {
        this.log.error("a listener failed", { error });
      }
    }));
  }
}

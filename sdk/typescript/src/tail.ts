/** Keeps the end of a stream. */
export class Tail {
  #chunks: Buffer[] = [];
  #kept = 0;
  #total = 0;

  constructor(private readonly limit: number) {}

  write(chunk: Buffer): void {
    this.#chunks.push(chunk);
    this.#kept += chunk.length;
    this.#total += chunk.length;
    // Cutting only after as much again has come keeps the cost linear.
    if (this.#kept >= 2 * this.limit) this.#cut();
  }

  #cut(): Buffer {
    const end = Buffer.concat(this.#chunks).subarray(Math.max(this.#kept - this.limit, 0));
    this.#chunks = [end];
    this.#kept = end.length;
    return end;
  }

  /** Returns the end, without a character that the cut split, and how many bytes came before it, if any did. */
  finish(): [text: string, truncatedBytes: number | undefined] {
    let end = this.#cut();
    for (let i = 0; i < 3 && end.length < this.#total && (end[0] ?? 0) >> 6 === 0b10; i++) end = end.subarray(1);
    return [end.toString(), this.#total - end.length || undefined];
  }
}

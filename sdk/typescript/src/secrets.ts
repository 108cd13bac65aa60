import { randomBytes } from "node:crypto";

const mask = "[redacted]";
const minTokenBytes = 16;
const minLength = 6;

// Secrets are filed under their first characters, so that redacting costs the same however many there are.
const byStart = new Map<string, Set<string>>();

/** Returns random bytes as base64url. With the object form, the token is a secret from then on. */
export function generateSecureToken(size: number | { bytes?: number; redact: true } = minTokenBytes): string {
  if (typeof size === "number") return randomBytes(size).toString("base64url");
  const { bytes = minTokenBytes } = size;
  if (!(bytes >= minTokenBytes)) throw new RangeError(`a secure token needs at least ${minTokenBytes} bytes, not ${bytes}`);
  const token = generateSecureToken(bytes);
  addSecret(token);
  return token;
}

/** Has a value redacted for the life of the process, also as JSON and URLs escape it. */
export function addSecret(secret: string): void {
  if (secret.length < minLength) throw new RangeError(`a secret of fewer than ${minLength} characters would hide ordinary words`);
  for (const form of [secret, JSON.stringify(secret).slice(1, -1), encodeURIComponent(secret)]) {
    const start = form.slice(0, minLength);
    byStart.set(start, (byStart.get(start) ?? new Set<string>()).add(form));
  }
}

/** Masks every secret in a text, wholly. Secrets that overlap share one mask. */
export function redact(text: string): string {
  let shown = "";
  let done = 0; // what comes before has been copied or masked
  for (let at = 0; at + minLength <= text.length; at++) {
    for (const secret of byStart.get(text.slice(at, at + minLength)) ?? []) {
      if (!text.startsWith(secret, at)) continue;
      if (at >= done) shown += text.slice(done, at) + mask;
      done = Math.max(done, at + secret.length);
    }
  }
  return shown + text.slice(done);
}

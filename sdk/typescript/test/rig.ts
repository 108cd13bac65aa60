import assert from "node:assert/strict";
import { setTimeout } from "node:timers/promises";
import { type PluginApi, type RunOptions, type Session, type Wire, createHost, startPlugin } from "@postlude/sdk";
import { startGateway } from "../scripts/gateway.js";

/** A real gateway and a host, which end with the test. */
export async function startRig(t: { after(fn: () => unknown): void }) {
  const gateway = await startGateway();
  const cleanUps: (() => unknown)[] = [gateway.close];
  t.after(async () => {
    for (const cleanUp of cleanUps.reverse()) await cleanUp();
  });

  async function admin(method: string, path: string, body?: object): Promise<any> {
    const headers = { authorization: `Bearer ${gateway.adminToken}`, connection: "close" };
    const response = await fetch(gateway.url + path, { method, headers, body: JSON.stringify(body) });
    const answer = await response.json();
    assert.ok(response.ok, JSON.stringify(answer));
    return answer;
  }

  /** Installs a plugin and returns its token. */
  async function install(manifest: object = {}): Promise<string> {
    const whole = { id: "p", sessionConsumers: [{ effectKind: "learn" }], ...manifest };
    await admin("PUT", `/v1/plugins/${whole.id}`, whole);
    return (await admin("POST", "/v1/tokens", { role: "plugin", plugin: whole.id })).token;
  }

  const log: string[] = [];
  async function run(register: (api: PluginApi) => unknown = () => {}, { manifest, ...options }: RunOptions & { manifest?: object } = {}) {
    const plugin = await startPlugin(register, { url: gateway.url, token: await install(manifest), graceMs: 0, writeLog: (line) => log.push(line), ...options });
    cleanUps.push(() => plugin.stop().catch(() => {}));
    return plugin;
  }

  const hostToken: string = (await admin("POST", "/v1/tokens", { role: "host" })).token;
  const host = createHost({ url: gateway.url, token: hostToken });
  cleanUps.push(host.close);
  await admin("PATCH", "/v1/config", { claims: { retryBaseMs: 1, sweepCadenceMs: 20 } });
  const claimOf = async (sessionId: string): Promise<Wire["ClaimInfo"]> => (await admin("GET", `/v1/sessions/${sessionId}`)).claims[0];
  return { gateway, admin, install, run, log, host, hostToken, claimOf };
}

export const chat = (sessionId: string, text = "hello"): Session => ({ sessionId, entries: [{ role: "user", text }] });

export const times = <T>(count: number, make: (i: number) => T) => Promise.all(Array.from({ length: count }, (_, i) => make(i)));

/** Polls until there is something, and returns it. */
export async function eventually<T>(look: () => T): Promise<NonNullable<Awaited<T>>> {
  for (const end = performance.now() + 60_000; performance.now() < end; await setTimeout(5)) {
    const found = await look();
    if (found) return found;
  }
  assert.fail(`this never came true: ${look}`);
}

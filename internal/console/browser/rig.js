// A real gateway and a real browser.
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium } from "playwright-core";
import { startGateway } from "../../../sdk/typescript/scripts/gateway.js";

export function launch() {
  const executablePath = process.env.CHROMIUM ?? process.env.PATH.split(delimiter).map((dir) => join(dir, "chromium")).find(existsSync);
  if (!executablePath) throw new Error("install chromium, or set CHROMIUM to a browser's path");
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
}

export async function startRig() {
  const gateway = await startGateway();
  const as = (token) => async (method, path, body) => {
    const response = await fetch(`${gateway.url}/v1/${path}`, { method, headers: { Authorization: `Bearer ${token}` }, body: JSON.stringify(body) });
    const answer = await response.json();
    if (!response.ok) throw new Error(`${method} ${path}: ${answer.detail}`);
    return answer;
  };
  const admin = as(gateway.adminToken);
  return {
    ...gateway, as, admin,
    link: async (caller = admin) => gateway.url + (await caller("POST", "console/links")).path,
    end: (sessionId, entries = [{ role: "user", text: "hello" }], header = {}) => admin("POST", "sessions", { sessionId, ...header, entries }),

    /** Installs a plugin with one consumer. */
    async install(id, effectKind, more = {}) {
      await admin("PUT", `plugins/${encodeURIComponent(id)}`, { id, ...more, sessionConsumers: [{ effectKind, consumeLanes: ["*"] }] });
      const call = as((await admin("POST", "tokens", { role: "plugin", plugin: id })).token);
      /** Leases up to limit claims, and acks each with what ackOf returns. */
      const work = async (ackOf, limit = 1, waitMs = 30_000) => {
        const { claims } = await call("POST", "claims", { limit, waitMs, leaseOwner: "worker-1" });
        if (claims.length) await call("POST", "batch/acks", { calls: claims.map((claim) => ({ claimId: claim.claimId, ...ackOf(claim) })) });
      };
      return { call, work, kill: (error) => work(() => ({ kind: "failed", error, retryable: false })) };
    },
  };
}

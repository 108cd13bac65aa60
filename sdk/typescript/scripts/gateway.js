// Starts the real gateway, for the tests, the benchmark and the generator. Run as a script, it builds it.
import { execFileSync, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";

const binary = fileURLToPath(new URL("../build/gateway", import.meta.url));

function buildGateway() {
  execFileSync("go", ["build", "-o", binary, "./cmd/gateway"], { cwd: new URL("../../..", import.meta.url), stdio: "inherit" });
}

export async function startGateway() {
  const folder = mkdtempSync(join(tmpdir(), "postlude-"));
  const adminToken = randomUUID();
  let child;

  async function serve(address) {
    const env = { POSTLUDE_ADMIN_TOKEN: adminToken };
    child = spawn(binary, ["serve", "--data", join(folder, "data"), "--listen", address, "--log-json"], { env, stdio: ["ignore", "ignore", "pipe"] });
    let log = "";
    for await (const line of createInterface(child.stderr)) {
      log += line;
      if (!line.includes('"serving"')) continue;
      setImmediate(() => child.stderr.resume());
      return JSON.parse(line).url;
    }
    throw new Error(`the gateway did not start: ${log}`);
  }

  async function stop(signal = "SIGTERM") {
    if (child.kill(signal)) await once(child, "exit");
  }

  const url = await serve("127.0.0.1:0");
  return {
    url,
    adminToken,
    stop,
    pid: () => child.pid,
    restart: () => stop().then(() => serve(new URL(url).host)),
    close: () => stop("SIGKILL").then(() => rmSync(folder, { recursive: true })),
  };
}

if (process.argv[1] === fileURLToPath(import.meta.url)) buildGateway();

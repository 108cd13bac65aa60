import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, dirname, join } from "node:path";
import { text } from "node:stream/consumers";
import { after, test } from "node:test";
import { fileURLToPath } from "node:url";
import { runCommandWithTimeout } from "@postlude/sdk";
import { startRig } from "./rig.js";

const sdk = fileURLToPath(new URL("..", import.meta.url));
const project = mkdtempSync(join(tmpdir(), "postlude-project-"));
after(() => rmSync(project, { recursive: true }));
const runner = join(project, "node_modules/.bin/postlude-plugin");

const attempt = (argv: string[], env = {}) => runCommandWithTimeout(argv, { cwd: project, env, timeoutMs: 100_000 });
async function succeed(argv: string[], env = {}) {
  const result = await attempt(argv, env);
  assert.equal(result.code, 0, result.stdout + result.stderr);
  return result;
}

// The tarball is all that the project has of the SDK. Its tools are borrowed, so that no registry is needed.
const [{ filename }] = JSON.parse((await succeed(["npm", "pack", sdk, "--json", "--ignore-scripts"])).stdout);
writeFileSync(join(project, "package.json"), '{"type": "module"}');
await succeed(["npm", "install", "--offline", "--no-audit", `./${filename}`]);
for (const tool of ["node_modules/typescript", "node_modules/@types/node"]) {
  mkdirSync(dirname(join(project, tool)), { recursive: true });
  symlinkSync(join(sdk, tool), join(project, tool));
}

test("the examples compile strictly, and work together", async (t) => {
  await Promise.all(["plugin", "host"].map((name) => {
    cpSync(join(sdk, `../../examples/typescript-${name}`), join(project, name), { recursive: true, filter: (path) => basename(path) !== "node_modules" });
    return succeed(["node", "node_modules/typescript/bin/tsc", "-p", name]);
  }));
  const rig = await startRig(t);
  const token = await rig.install(JSON.parse(readFileSync(join(project, "plugin/openclaw.plugin.json"), "utf8")));
  const env = { ...process.env, POSTLUDE_URL: rig.gateway.url, POSTLUDE_TOKEN: token };
  const plugin = spawn(runner, ["plugin/plugin.ts"], { cwd: project, env });
  t.after(() => plugin.kill("SIGKILL"));
  const ending = Promise.all([text(plugin.stderr), once(plugin, "exit")]);

  const host = await succeed(["node", "host/dist/host.js"], { ...env, POSTLUDE_TOKEN: rig.hostToken });
  assert.equal(host.stdout, "follow-up woke agent:main:telegram:direct:42: a promise is open\nSystem: You said: It left the depot today. I will check on it tomorrow.\n");
  plugin.kill("SIGTERM");
  const [log, [code]] = await ending;
  assert.equal(code, 0, log);
  assert.match((await succeed([runner, "--until-idle", "plugin/plugin.ts"], env)).stderr, /"promises":1.*"sessions":1|"sessions":1.*"promises":1/);
});

test("the runner says what is wrong", async () => {
  writeFileSync(join(project, "named.js"), "export function register() {}");
  writeFileSync(join(project, "index.ts"), 'export { register as default } from "./inner.js";');
  writeFileSync(join(project, "inner.ts"), "export function register(): void {}");
  writeFileSync(join(project, "broken.ts"), "export default function (: {");
  for (const [args, want, message] of [
    [[], 2, /name one module/],
    [["named.js"], 1, /default export/],
    [["broken.ts"], 1, /broken\.ts\(1,/],
    [["index.ts"], 1, /set POSTLUDE_TOKEN/],
  ] as const) {
    const { code, stderr } = await attempt([runner, ...args], { POSTLUDE_TOKEN: "" });
    assert.match(stderr, message);
    assert.equal(code, want);
  }
});

import assert from "node:assert/strict";
import { test } from "node:test";
import { type CommandOptions, type CommandResult, formatNativeDependencyHint, runCommandWithTimeout } from "@postlude/sdk";

const cases: [script: string, CommandOptions, Partial<CommandResult>][] = [
  ["cat; echo $WORD >&2; exit 3", { input: "in", env: { WORD: "set" } }, { stdout: "in", stderr: "set\n", code: 3, termination: "exit", killed: false }],
  ["true", { input: "x".repeat(1 << 20), timeoutMs: 2 ** 40 }, { code: 0, stdoutTruncatedBytes: undefined }],
  ["sleep 60", { timeoutMs: 20 }, { code: 124, termination: "timeout", signal: "SIGTERM", killed: true, noOutputTimedOut: false }],
  ["sleep 60", { noOutputTimeoutMs: 20 }, { code: 124, termination: "no-output-timeout", noOutputTimedOut: true }],
  ["trap 'exit 7' TERM; sleep 60 & wait", { timeoutMs: 2000, killGraceMs: 30_000 }, { code: 7, termination: "timeout" }],
  ["trap '' TERM; sleep 60", { timeoutMs: 2000, killGraceMs: 10 }, { code: 124, signal: "SIGKILL" }],
  ["while echo; do sleep 0.1; done", { timeoutMs: 3000, noOutputTimeoutMs: 2000 }, { termination: "timeout" }],
  ["kill -9 $$", {}, { code: null, termination: "signal", killed: false }],
  ["sleep 60", { signal: AbortSignal.timeout(500) }, { code: null, termination: "signal" }],
  ["echo never", { signal: AbortSignal.abort() }, { code: null, stdout: "" }],
  ["printf 'abcéxyz'", { maxOutputBytes: 4 }, { stdout: "xyz", stdoutTruncatedBytes: 5 }],
];

test("how commands end", async () => {
  await Promise.all(cases.map(async ([script, options, want]) => {
    const result = await runCommandWithTimeout("sh", ["-c", script], options);
    assert.deepEqual({ script, ...result }, { script, ...result, ...want });
  }));
});

test("nothing of a command is left behind", async () => {
  const { stdout } = await runCommandWithTimeout(["sh", "-c", "(sleep 600 & trap 'echo ended; exit' TERM; kill -USR1 $$; wait) & wait"], { killGraceMs: 30_000 });
  assert.equal(stdout, "ended\n");
  await assert.rejects(runCommandWithTimeout(["no-such-program"]), { code: "ENOENT" });
});

test("hints", () => {
  assert.equal(formatNativeDependencyHint("sharp"), "sharp needs its native part built: run `pnpm approve-builds`, then `pnpm rebuild sharp`.");
  assert.match(formatNativeDependencyHint({ packageName: "sharp", manager: "npm", downloadCommand: "get" }), /run `npm rebuild sharp`, then `get`\.$/);
});

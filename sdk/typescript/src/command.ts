import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { sleep, timerLimit } from "./backoff.js";
import { Tail } from "./tail.js";

export interface CommandOptions {
  /** For the whole run. Default: none. */
  timeoutMs?: number;
  /** Output on either stream starts it again. */
  noOutputTimeoutMs?: number;
  /** Between SIGTERM and SIGKILL. Default 300. */
  killGraceMs?: number;
  /** How much of each stream's end is kept. Default 16 MiB. */
  maxOutputBytes?: number;
  cwd?: string;
  /** Laid over baseEnv, which is this process's by default. */
  env?: NodeJS.ProcessEnv;
  baseEnv?: NodeJS.ProcessEnv;
  input?: string | Uint8Array;
  signal?: AbortSignal;
}

export interface CommandResult {
  pid?: number;
  stdout: string;
  stderr: string;
  stdoutTruncatedBytes?: number;
  stderrTruncatedBytes?: number;
  /** 124 after a timeout, unless the command gave a failing code of its own. Null after any other signal. */
  code: number | null;
  signal: NodeJS.Signals | null;
  killed: boolean;
  termination: "exit" | "timeout" | "no-output-timeout" | "signal";
  noOutputTimedOut: boolean;
}

const timeoutCode = 124;
const running = new Set<ChildProcess>();
process.on("exit", () => running.forEach((child) => signalGroup(child, "SIGKILL")));

/** Runs a program with no shell, and ends its whole process group. Only a failure to start is an error. */
export function runCommandWithTimeout(argv: string[], options?: CommandOptions | number): Promise<CommandResult>;
export function runCommandWithTimeout(program: string, args?: string[], options?: CommandOptions | number): Promise<CommandResult>;
export function runCommandWithTimeout(first: string | string[], second?: string[] | CommandOptions | number, third?: CommandOptions | number) {
  const options = (Array.isArray(second) ? third : (second ?? third)) ?? {};
  return run([first, Array.isArray(second) ? second : []].flat(), typeof options === "number" ? { timeoutMs: options } : options);
}

async function run([program = "", ...args]: string[], options: CommandOptions): Promise<CommandResult> {
  const { timeoutMs, noOutputTimeoutMs = 0, killGraceMs = 300, maxOutputBytes = 16 << 20, baseEnv = process.env, signal } = options;
  if (signal?.aborted) return { stdout: "", stderr: "", code: null, signal: null, killed: false, termination: "signal", noOutputTimedOut: false };
  const child = spawn(program, args, { cwd: options.cwd, env: { ...baseEnv, ...options.env }, detached: true });
  await once(child, "spawn");
  running.add(child);
  const closed = once(child, "close");
  child.stdin.on("error", () => {}).end(options.input); // it need not read its input

  let stoppedBy: CommandResult["termination"] | undefined, killer: NodeJS.Timeout | undefined;
  const stop = (why: CommandResult["termination"]) => {
    if (stoppedBy) return;
    stoppedBy = why;
    signalGroup(child, "SIGTERM");
    killer = setTimeout(signalGroup, timerLimit(killGraceMs), child, "SIGKILL");
  };
  const cancel = () => stop("signal");
  signal?.addEventListener("abort", cancel);
  if (signal?.aborted) cancel();
  const deadline = timeoutMs === undefined ? undefined : setTimeout(stop, timerLimit(timeoutMs), "timeout");
  let silence = noOutputTimeoutMs > 0 ? setTimeout(stop, timerLimit(noOutputTimeoutMs), "no-output-timeout") : undefined;
  const tails = [child.stdout, child.stderr].map((stream) => {
    const tail = new Tail(maxOutputBytes);
    stream.on("data", (chunk: Buffer) => {
      tail.write(chunk);
      silence?.refresh();
    });
    return tail;
  });

  const [code, fatal] = (await once(child, "exit")) as [number | null, NodeJS.Signals | null];
  for (const timer of [deadline, silence, killer]) clearTimeout(timer);
  silence = undefined;
  signal?.removeEventListener("abort", cancel);
  await endGroup(child, closed, killGraceMs);

  const timedOut = stoppedBy === "timeout" || stoppedBy === "no-output-timeout";
  const [stdout, stdoutTruncatedBytes] = tails[0]!.finish();
  const [stderr, stderrTruncatedBytes] = tails[1]!.finish();
  return {
    pid: child.pid, stdout, stderr, stdoutTruncatedBytes, stderrTruncatedBytes,
    code: timedOut ? code || timeoutCode : code, signal: fatal, killed: stoppedBy !== undefined,
    termination: stoppedBy ?? (fatal ? "signal" : "exit"), noOutputTimedOut: stoppedBy === "no-output-timeout",
  };
}

/** Ends what an exited command has left behind, and reads the last of its output. */
async function endGroup(child: ChildProcess, closed: Promise<unknown>, graceMs: number): Promise<void> {
  const over = new AbortController();
  if (signalGroup(child, "SIGTERM")) await Promise.race([closed, sleep(graceMs, over.signal)]);
  signalGroup(child, "SIGKILL");
  running.delete(child);
  // A process that has left the group may hold the pipes open for ever.
  await Promise.race([closed, sleep(1000, over.signal)]);
  over.abort();
  child.stdout?.destroy();
  child.stderr?.destroy();
}

function signalGroup(child: ChildProcess, signal: NodeJS.Signals): boolean {
  try {
    return process.kill(-child.pid!, signal);
  } catch {
    return child.kill(signal); // the group is gone, or the system has none
  }
}

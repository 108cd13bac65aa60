#!/usr/bin/env node
import { register as registerHooks } from "node:module";
import { pathToFileURL } from "node:url";
import { parseArgs } from "node:util";
import { PostludeError } from "./errors.js";
import { createLogging } from "./logging.js";
import { startPlugin } from "./runner.js";

const usage = `Usage: postlude-plugin [--until-idle] [--grace-ms N] MODULE

Runs a module whose default export is register(api), as the plugin whose token
is in POSTLUDE_TOKEN, against the gateway at POSTLUDE_URL.

  --until-idle   Exit once the plugin has no claim leased or waiting.
  --grace-ms N   How long work may go on after SIGTERM or Ctrl-C. Default 5000.
`;

function readArguments() {
  try {
    const { values, positionals } = parseArgs({
      allowPositionals: true,
      options: { "until-idle": { type: "boolean" }, "grace-ms": { type: "string", default: "5000" }, help: { type: "boolean", short: "h" } },
    });
    if (values.help) return exit(0, usage);
    if (positionals.length !== 1) throw new Error("name one module");
    if (!/^\d+$/.test(values["grace-ms"])) throw new Error("--grace-ms takes a whole number");
    return { path: positionals[0]!, untilIdle: values["until-idle"], graceMs: Number(values["grace-ms"]) };
  } catch (error) {
    return exit(2, `postlude-plugin: ${(error as Error).message}\n\n${usage}`);
  }
}

/** Exits once the output has left, whatever timers the plugin has kept. */
async function exit(code: number, text = ""): Promise<never> {
  (code === 0 ? process.stdout : process.stderr).write(text);
  await Promise.all([process.stdout, process.stderr].map((stream) => new Promise((resolve) => stream.write("", resolve))));
  process.exit(code);
}

async function load(path: string) {
  if (/\.m?ts$/.test(path)) registerHooks("./typescript-hooks.js", import.meta.url);
  const { default: exported } = await import(pathToFileURL(path).href);
  const register = exported?.default ?? exported; // CommonJS wraps it once more
  if (typeof register !== "function") throw new PostludeError("INVALID_INPUT", `${path} must have a function register(api) as its default export`);
  return register;
}

const log = createLogging({}, { logLevel: "error" }).getChildLogger();
const die = (error: unknown) => {
  log.error("the plugin has stopped", error instanceof PostludeError ? { error: error.message, code: error.code } : { error });
  return exit(1);
};
// Plugins start loops without awaiting them. One that fails is started again by the next notice.
process.on("unhandledRejection", (error) => log.error("a promise of the plugin's failed", { error }));
process.on("uncaughtException", die);

const { path, ...options } = await readArguments();
const starting = load(path).then((register) => startPlugin(register, options));
let interrupted = false;
for (const signal of ["SIGINT", "SIGTERM"]) {
  process.on(signal, () => {
    if (interrupted) process.exit(1);
    interrupted = true;
    starting.then((plugin) => plugin.stop()).catch(() => {}); // it is reported below
  });
}
await starting.then((plugin) => plugin.done).then(() => exit(0), die);

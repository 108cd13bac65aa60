import { inspect } from "node:util";
import { redact } from "./secrets.js";

const levels = ["trace", "debug", "info", "warn", "error", "fatal", "silent"] as const;
export type LogLevel = (typeof levels)[number];

type Fields = Record<string, unknown>;
export type Logger = Record<"debug" | "info" | "warn" | "error", (message: string, fields?: Fields) => void>;

export interface LogOptions {
  /** Default: POSTLUDE_LOG_LEVEL, or else info. */
  logLevel?: LogLevel;
  /** Gets each line of JSON, redacted. Default: stderr. */
  writeLog?: (line: string) => void;
}

export type Logging = ReturnType<typeof createLogging>;

export function createLogging(common: Fields, options: LogOptions) {
  const { writeLog = (line) => process.stderr.write(line), logLevel = process.env.POSTLUDE_LOG_LEVEL?.trim().toLowerCase() || "info" } = options;
  const usual = rank(logLevel);
  return {
    shouldLogVerbose: (): boolean => usual <= rank("debug"),

    /** A level given here holds whether it is above or below the usual one. */
    getChildLogger(bindings: Fields = {}, { level }: { level?: LogLevel } = {}): Logger {
      const least = level ? rank(level) : usual;
      const at = (name: LogLevel) => (message: string, fields?: Fields) => {
        if (rank(name) < least) return;
        const head = { time: new Date().toISOString(), level: name, msg: message };
        writeLog(redact(encode({ ...head, ...common, ...bindings, ...fields, ...head })) + "\n");
      };
      return { debug: at("debug"), info: at("info"), warn: at("warn"), error: at("error") };
    },
  };
}

function rank(level: string): number {
  const found = levels.indexOf(level as LogLevel);
  if (found < 0) throw new RangeError(`the log level ${JSON.stringify(level)} is unknown: use one of ${levels.join(", ")}`);
  return found;
}

// A string that is cut short could show half a secret.
const describe = (value: unknown) => inspect(value, { maxStringLength: null, breakLength: Infinity });

function encode(fields: Fields): string {
  const members = Object.entries(fields).map(([name, value]) => `${JSON.stringify(name)}:${encodeValue(value)}`);
  return `{${members.join()}}`;
}

function encodeValue(value: unknown): string {
  try {
    return JSON.stringify(value, typeof value === "object" ? (_, item: unknown) => (item instanceof Error ? describe(item) : item) : undefined) ?? "null";
  } catch {
    return JSON.stringify(describe(value)); // a cycle or a BigInt
  }
}

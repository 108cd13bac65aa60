import { isDeepStrictEqual } from "node:util";
import { Backoff } from "./backoff.js";
import type { Context } from "./context.js";
import { PostludeError, codeOf } from "./errors.js";
import { assertJson } from "./json.js";
import { Listeners } from "./listeners.js";
import type { Wire } from "./wire.js";

/** The runtime configuration as a plugin sees it: only plugins[its id].config. */
export interface RuntimeConfig {
  plugins?: Record<string, { config?: Record<string, unknown> }>;
}

export interface ConfigWriteOptions {
  /** Fail with CONFLICT unless the settings still have this hash. */
  baseHash?: string;
  afterWrite?: Wire["AfterWrite"];
}

export interface ConfigWritten {
  previousHash: string;
  persistedHash: string;
  nextConfig: RuntimeConfig;
  afterWrite: Wire["AfterWrite"];
  followUp: Wire["FollowUp"];
}

const path = "/v1/self/config";

export type ConfigRuntime = Awaited<ReturnType<typeof openConfig>>;

export async function openConfig({ pluginId, client, log, stopping, fail }: Context) {
  const listeners = new Listeners<RuntimeConfig>(log);
  const read = () => client.call<Wire["Section"]>({ path });
  const whole = ({ config }: Wire["Section"]): RuntimeConfig => ({ plugins: { [pluginId]: { config: structuredClone(config ?? {}) as Record<string, unknown> } } });
  let known = await read();
  let notices = 0;

  function adopt(section: Wire["Section"]): void {
    if (section.hash === known.hash) return;
    known = section;
    void listeners.emit(whole(section));
  }

  async function follow(): Promise<void> {
    for await (const section of client.follow<Wire["Section"]>(`${path}/changes`, stopping)) {
      notices++;
      adopt(section);
    }
  }

  function ownSection(next: RuntimeConfig): unknown {
    assertJson(next);
    const { plugins: { [pluginId]: { config, ...siblings } = {}, ...others } = {}, ...rest } = next;
    const [foreign] = Object.keys({ ...rest, ...others, ...siblings });
    if (foreign !== undefined) throw new PostludeError("FORBIDDEN", `a plugin writes only plugins[${JSON.stringify(pluginId)}].config, not ${JSON.stringify(foreign)}`);
    return config;
  }

  async function write(config: unknown, { baseHash, afterWrite }: ConfigWriteOptions): Promise<ConfigWritten> {
    const noticesBefore = notices;
    const written = await client.post<Wire["SectionWritten"]>(path, { config, baseHash, afterWrite } satisfies Wire["SectionWrite"]);
    if (notices === noticesBefore || known.hash === written.previousHash) adopt(written); // else a notice may have told of a later write
    const { previousHash, hash, followUp } = written;
    return { previousHash, persistedHash: hash, nextConfig: whole(written), afterWrite: afterWrite ?? { mode: "auto" }, followUp };
  }

  follow().catch(fail);
  return {
    /** A copy of the snapshot, which follows changes by itself. */
    current: (): RuntimeConfig => whole(known),
    /** The snapshot's hash, for baseHash. */
    currentHash: (): string => known.hash,
    /** Returns a function that unsubscribes. */
    onChange: (listener: (config: RuntimeConfig) => unknown) => listeners.add(listener),

    replaceConfigFile: async (options: ConfigWriteOptions & { nextConfig: RuntimeConfig }) => write(ownSection(options.nextConfig), options),

    /** Without a baseHash, mutate runs again if another write comes between, so it must have no other effect. */
    async mutateConfigFile<Result>(options: ConfigWriteOptions & { mutate(draft: RuntimeConfig): Result }): Promise<ConfigWritten & { result: Awaited<Result>; attempts: number }> {
      for (let attempts = 1, pause = new Backoff(); ; attempts++, await pause.wait()) {
        const base = await read();
        const draft = whole(base);
        const result = await options.mutate(draft);
        // An untouched draft of no settings stays none, since {} may not fit the schema.
        const config = isDeepStrictEqual(draft, whole(base)) ? base.config : ownSection(draft);
        try {
          return { ...(await write(config, { ...options, baseHash: options.baseHash ?? base.hash })), result, attempts };
        } catch (error) {
          if (codeOf(error) !== "CONFLICT" || options.baseHash !== undefined) throw error;
        }
      }
    },
  };
}

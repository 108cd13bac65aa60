import { call, search, segment } from "./api.js";
import { consumerTable } from "./consumers.js";
import { h, put, update } from "./dom.js";
import { live, refresh } from "./live.js";
import { badge, card, empty, facts, finder, heading, link, longText, muted, pagedTable, table, tally, when } from "./parts.js";
import { number, size } from "./words.js";

/** @param {Wire["Plugin"]} p */
const enabled = (p) => (p.enabled ? badge("Enabled", "good") : badge("Disabled", "idle"));

/** @type {import("./main.js").Page} */
export async function plugins(root, _, signal) {
  /** @type {Wire["PluginList"]} */
  const { plugins } = await call("GET", "plugins", { signal });
  put(root, heading("Plugins", "Their consumers, and the state that they keep."), card("Installed", plugins.length ? table([
    ["Plugin", (p) => [h("strong", {}, link("plugin", { id: p.id }, p.id)), h("small", {}, p.name)]],
    ["Version", (p) => p.version ?? muted("–")],
    ["State", enabled, "short"],
    ["Consumers", (p) => tally(p.consumers.length), "number"],
    ["Rows", ({ storage: s }) => tally(s.keyedRows + s.blobs + s.queueRows), "number"],
    ["Size", ({ storage: s }) => size(s.keyedBytes + s.blobBytes + s.queueBytes), "number"],
    ["Updated", (p) => when(p.updatedAt), "number"],
  ], plugins) : empty("No plugins yet", "Install one from its folder.", "gateway plugin install DIR")));
}

/** @param {{kind: string, retained?: boolean}} store */
const kindOf = ({ kind, retained }) => ({ blob: "Blob store", queue: "Ingress queue" })[kind] ?? (retained ? "Keyed, retained" : "Keyed, bounded");

/** @type {import("./main.js").Page} */
export async function plugin(root, query, signal) {
  const id = query.get("id") ?? "";
  /** @param {string} [after] @returns {Promise<[Wire["StoreSummary"][], string | undefined]>} */
  const load = async (after) => {
    /** @type {Wire["StoreList"]} */
    const { stores, next } = await call("GET", `plugins/${segment(id)}/stores`, { query: { after }, signal });
    return [stores, next];
  };
  /** @type {Wire["Plugin"]} */
  const p = await call("GET", `plugins/${segment(id)}`, { signal });
  const consumers = h("div");
  live.changes.addEventListener("status", () => update(consumers, consumerTable(live.status?.consumers.filter((c) => c.plugin === id) ?? [])), { signal });
  await refresh();
  put(root,
    heading(p.id, p.name),
    facts([["State", enabled(p)], ["Version", p.version], ["State access", p.stateAccess ? "Allowed" : "Denied"], ["Installed", when(p.installedAt)], ["Updated", when(p.updatedAt)]]),
    p.consumers.length > 0 && card("Consumers", consumers),
    card("Stores", await pagedTable(load, [
      ["Store", ({ kind, name, retained }) => h("strong", {}, link("store", { plugin: id, kind, name, retained }, name))],
      ["Kind", kindOf],
      ["Rows", (s) => number(s.rows), "number"],
      ["Size", (s) => size(s.bytes), "number"],
    ], empty("It keeps no state", "Its keyed stores, blobs and ingress queues will be listed here."))),
    card("Manifest", h("div", { class: "padded" }, longText(JSON.stringify(p.manifest, null, 2), "code"))));
}

/** @type {import("./main.js").Page} */
export async function store(root, query, signal) {
  const { plugin = "", kind = "", name = "", retained, prefix = "" } = Object.fromEntries(query);
  /** @param {string} [after] @returns {Promise<[Wire["StoredRow"][], string | undefined]>} */
  const load = async (after) => {
    /** @type {Wire["StoredRows"]} */
    const { rows, next } = await call("GET", `plugins/${segment(plugin)}/rows`, { query: { kind, name, retained, prefix, after }, signal });
    return [rows, next];
  };
  put(root,
    heading(name, [kindOf({ kind, retained: retained === "true" }), " · ", link("plugin", { id: plugin }, plugin)],
      finder("Key prefix", prefix, "Find", (prefix) => (location.hash = `#/store${search({ plugin, kind, name, retained, prefix })}`))),
    card("By key", await pagedTable(load, [
      ["Key", (r) => [h("strong", {}, r.key), h("small", {}, r.status)]],
      [{ blob: "Metadata", queue: "Payload" }[kind] ?? "Value", (r) => longText(r.preview + (r.cut ? "…" : ""), "code bare")],
      ["Size", (r) => size(r.bytes), "number"],
      ["Written", (r) => when(r.writtenAt), "number"],
      ["Expires", (r) => when(r.expiresAt), "number"],
    ], empty("No rows", prefix ? "No key starts with that." : "This store is empty."))));
}

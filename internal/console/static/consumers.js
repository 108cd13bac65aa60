import { call, segment } from "./api.js";
import { h } from "./dom.js";
import { refresh } from "./live.js";
import { action, badge, link, muted, table, tally, toast } from "./parts.js";
import { number, size, span } from "./words.js";

/** @param {Wire["ConsumerStatus"]} c */
function state(c) {
  if (!c.enabled) return badge("Disabled", "idle");
  if (c.paused) return badge("Paused", "warn");
  if (c.cooldownUntil) return badge(`Cooling down, ${span(c.cooldownUntil - Date.now())}`, "warn");
  return badge("Active", "good");
}

/** @param {Wire["ConsumerStatus"]} c */
function pauseButton({ consumerId, paused }) {
  const verb = paused ? "Resume" : "Pause";
  return action(verb, async () => {
    await call("PATCH", `consumers/${segment(consumerId)}`, { body: { paused: !paused } });
    toast(paused ? `Resumed ${consumerId}.` : `Paused ${consumerId}. Its claims still gather.`);
    await refresh();
  }, { "aria-label": `${verb} ${consumerId}` });
}

/** @param {Wire["ConsumerStatus"][]} consumers */
export const consumerTable = (consumers) => table([
  ["Consumer", (c) => h("strong", {}, link("plugin", { id: c.plugin }, c.consumerId))],
  ["State", state, "short"],
  ["Backlog", (c) => tally(c.pending), "number"],
  ["Oldest wait", (c) => (c.oldestPendingAt ? span(Date.now() - c.oldestPendingAt) : muted("–")), "number"],
  ["Leased", (c) => tally(c.leased), "number"],
  ["Processed", (c) => tally(c.processed), "number"],
  ["Dead", (c) => (c.dead ? h("span", { class: "bad" }, link("dead", { consumer: c.consumerId }, number(c.dead))) : tally(0)), "number"],
  ["Pinned", (c) => (c.pinnedBytes ? size(c.pinnedBytes) : muted("–")), "number"],
  ["Action", pauseButton, "actions"],
], consumers, (c) => c.consumerId);

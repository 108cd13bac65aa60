import { call } from "./api.js";
import { h, put } from "./dom.js";
import { action, card, confirm, empty, facts, heading, link, longText, muted, pagedTable, table, toast, when } from "./parts.js";
import { count, lane, number } from "./words.js";

/** @typedef {{consumerId: string, group?: string, workId?: string}} Selection */

/** Stands for the groups past the gateway's limit, and so selects nothing. */
const overflow = "(other errors)";

const remedies = /** @type {const} */ ({
  redrive: { verb: "Redrive", done: "Redrove", tone: "primary", effect: "Each gets all its attempts again." },
  discard: { verb: "Discard", done: "Discarded", tone: "danger", effect: "Each is released unprocessed, and no longer pins its transcript." },
});

/**
 * The buttons that redrive or discard some dead claims.
 * @param {Selection} selection @param {number} claims
 */
export function remedyButtons(selection, claims) {
  return h("div", { class: "buttons" }, Object.entries(remedies).map(([route, { verb, done, tone, effect }]) => action(verb, async () => {
    const detail = [
      facts([["Consumer", selection.consumerId], ["Error", selection.group && longText(selection.group, "code bare")]]),
      h("p", {}, effect, selection.group !== undefined && " This includes any that have died alike since the page was loaded."),
    ];
    if (!(await confirm(`${verb} ${count(claims, "dead claim")}?`, detail, verb, tone))) return;
    /** @type {Partial<Wire["Redriven"] & Wire["Discarded"]>} */
    const { redriven, discarded } = await call("POST", `dlq/${route}`, { body: selection });
    toast(`${done} ${count(redriven ?? discarded ?? 0, "claim")}.`);
    dispatchEvent(new HashChangeEvent("hashchange")); // shows the page afresh
  })));
}

const none = () => empty("No dead letters", "A claim comes here when it has used all its attempts, or has failed for good.");

/** @type {import("./main.js").Page} */
export async function deadGroups(root, query, signal) {
  const consumerId = query.get("consumer") ?? undefined;
  /** @type {Wire["DeadGroups"]} */
  const { groups } = await call("GET", "dlq/groups", { query: { consumerId }, signal });
  const claims = groups.reduce((sum, group) => sum + group.count, 0);
  put(root,
    heading("Dead letters", consumerId ? ["Of ", consumerId, " · ", link("dead", {}, "Show all")] : "They pin their transcripts until they are redriven or discarded."),
    card(claims ? `${count(claims, "claim")}, by error` : "By error", !claims ? none() : table([
      ["Error", (g) => h("div", { class: "code clamp" },
        g.error === overflow ? g.error : link("dead-claims", { consumer: g.consumerId, group: g.error }, g.error || "(no message)"))],
      ["Consumer", (g) => g.consumerId],
      ["Claims", (g) => number(g.count), "number"],
      ["Latest", (g) => when(g.lastAt), "number"],
      ["Actions", (g) => g.error !== overflow && remedyButtons({ consumerId: g.consumerId, group: g.error }, g.count), "actions"],
    ], groups)));
}

/** @type {import("./main.js").Page} */
export async function deadClaims(root, query, signal) {
  const selection = { consumerId: query.get("consumer") ?? "", group: query.get("group") ?? "" };
  /** @param {string} [after] @returns {Promise<[Wire["ClaimInfo"][], string | undefined]>} */
  const load = async (after) => {
    /** @type {Wire["DeadList"]} */
    const { claims, next } = await call("GET", "dlq", { query: { ...selection, after }, signal });
    return [claims, next];
  };
  put(root,
    heading("Dead letters", ["Of ", selection.consumerId, " · ", link("dead", {}, "All errors")]),
    card("Error", h("div", { class: "padded" }, selection.group ? longText(selection.group, "code") : muted("(no message)"))),
    card("Claims", await pagedTable(load, [
      ["Session", (c) => link("session", { id: c.sessionId }, c.sessionId)],
      ["Lane", (c) => lane(c.laneId)],
      ["Why", (c) => c.why],
      ["Died", (c) => when(c.updatedAt), "number"],
      ["Actions", (c) => remedyButtons({ consumerId: c.consumerId, workId: c.workId }, 1), "actions"],
    ], none())));
}

import { call, search, segment } from "./api.js";
import { remedyButtons } from "./dead.js";
import { h, put } from "./dom.js";
import { badge, card, empty, facts, finder, heading, link, longText, muted, pagedTable, when } from "./parts.js";
import { transcript } from "./transcript.js";
import { count, lane, number, size, span } from "./words.js";

/** @param {Wire["SessionSummary"]} s */
const keeping = (s) => s.purged ? badge("Purged", "idle") : s.pruned ? badge("Pruned", "idle") : s.pinned ? badge("Pinned", "warn") : badge("Stored", "good");

/** @type {import("./main.js").Page} */
export async function sessions(root, _, signal) {
  /** @param {string} [after] @returns {Promise<[Wire["SessionSummary"][], string | undefined]>} */
  const load = async (after) => {
    /** @type {Wire["SessionList"]} */
    const { sessions, next } = await call("GET", "sessions", { query: { after }, signal });
    return [sessions, next];
  };
  put(root,
    heading("Sessions", "What the hosts have sent, and what became of it.",
      finder("Session id", "", "Open", (id) => id && (location.hash = `#/session${search({ id })}`))),
    card("Newest first", await pagedTable(load, [
      ["Session", (s) => link("session", { id: s.sessionId }, s.sessionId)],
      ["Lane", (s) => (s.laneId ? s.laneId : muted(lane(s.laneId)))],
      ["Transcript", keeping, "short"],
      ["Entries", (s) => number(s.entries), "number"],
      ["Size", (s) => size(s.bytes), "number"],
      ["Ended", (s) => when(s.endedAt), "number"],
    ], empty("No sessions yet", "Send some transcripts.", "gateway import ~/.claude/projects"))));
}

/** @type {import("./main.js").Page} */
export async function session(root, query, signal) {
  const id = query.get("id") ?? "";
  /** @type {Wire["SessionInfo"]} */
  const s = await call("GET", `sessions/${segment(id)}`, { signal });
  const gone = s.purged ? empty("This session was purged", "Its text has been erased.")
    : s.pruned && empty("The transcript was pruned", "Sending its file again restores it.", "gateway import PATH");
  put(root,
    heading(s.sessionId),
    facts([
      ["Lane", lane(s.laneId)], ["Agent", s.agentId], ["Kind", s.kind], ["Outcome", s.outcome], ["Scopes", s.scopes?.join(", ")],
      ["Parent", s.parentSessionId && link("session", { id: s.parentSessionId }, s.parentSessionId)],
      ["Ended", when(s.endedAt)], ["Revision", number(s.revision)],
      ["Size", `${count(s.entries, "entry", "entries")}, ${size(s.bytes)}`], ["Transcript", keeping(s)],
    ]),
    h("div", { class: "split" },
      card("Transcript", gone || (await transcript(id, signal))),
      card("Consumers",
        s.claims.map(claim),
        s.skipped.map((skip) => h("article", { class: "claim" }, h("h3", {}, skip.consumerId, badge("No claim", "idle")), h("p", {}, skip.reason))),
        !s.claims.length && !s.skipped.length && empty("No claims", "No consumer has work on this session."))));
}

const tones = /** @type {const} */ ({ pending: "warn", leased: "good", processed: "good", dead: "bad", released: "idle" });

/** @param {Wire["ClaimInfo"]} c */
function claim(c) {
  return h("article", { class: "claim" },
    h("h3", {}, c.consumerId, badge(c.state[0].toUpperCase() + c.state.slice(1), tones[c.state])),
    h("p", {}, `Entries ${c.fromSeq} to ${c.toSeq} · `, c.why, c.leaseOwner && ` · ${c.leaseOwner}`),
    c.attempts.length > 0 && h("ol", { "aria-label": "Attempts" }, c.attempts.map((a) => h("li", {},
      h("span", { class: a.error && "bad" }, a.result), " ",
      muted([when(a.endedAt), ` · took ${span(a.endedAt - a.startedAt)}`, a.leaseOwner && ` · ${a.leaseOwner}`]),
      a.error && longText(a.error, "code")))),
    c.state === "dead" && remedyButtons({ consumerId: c.consumerId, workId: c.workId }, 1));
}

import { lines, segment } from "./api.js";
import { h, put } from "./dom.js";
import { action, empty, longText, muted, showMore } from "./parts.js";
import { date } from "./words.js";

// A page ends at whichever comes first, since a transcript can be larger than the browser's memory.
const pageEntries = 200;
const pageChars = 8 << 20;

const views = { conversation: "Conversation", full: "Everything" };
const speakers = { user: "User", assistant: "Assistant", tool: "Tool", system: "System" };
/** @type {Record<string, string>} */
const kinds = { thinking: "Thinking", toolCall: "Call", toolResult: "Result", injected: "Injected", summary: "Summary", error: "Error" };

/** A session's entries, with a switch between the views. @param {string} id @param {AbortSignal} signal */
export async function transcript(id, signal) {
  const body = h("div");
  const buttons = Object.entries(views).map(([view, text]) => action(text, () => show(view), { value: view }));
  /** @param {string} view */
  async function show(view) {
    put(body, await entries(id, view, signal));
    for (const button of buttons) button.ariaPressed = String(button.value === view);
  }
  await show("conversation");
  return [h("div", { class: "switch", role: "group", "aria-label": "View" }, buttons), body];
}

/** @param {string} id @param {string} view @param {AbortSignal} signal @returns {Promise<import("./dom.js").Child>} */
async function entries(id, view, signal) {
  const list = h("ol", { class: "entries" });
  let fromSeq = 1;
  async function extend() {
    /** @type {AsyncGenerator<Wire["Entry"]>} */
    const stream = lines(`sessions/${segment(id)}/transcript`, { query: { view, fromSeq }, signal });
    let [shown, chars] = [0, 0];
    for await (const next of stream) {
      if (shown++ === pageEntries || chars > pageChars) return true;
      list.append(entry(next));
      chars += next.text.length;
      fromSeq = (next.seq ?? fromSeq) + 1;
    }
    return false;
  }
  const more = await extend();
  return list.hasChildNodes() ? [list, more && showMore(extend)] : empty("Nothing was said", "No entry of this session belongs to this view.");
}

/** Speech is laid open, and the machinery around it is folded. @param {Wire["Entry"]} e */
function entry(e) {
  const place = h("span", { class: "seq", title: e.timestamp && date(e.timestamp) }, `#${e.seq}`);
  if (!e.kind && e.role !== "tool") {
    return h("li", { class: e.role }, h("div", { class: "speaker" }, h("strong", {}, speakers[e.role]), muted(e.model), place), longText(e.text, "speech"));
  }
  const name = h("strong", { class: (e.isError || e.kind === "error") && "bad" }, (e.kind && kinds[e.kind]) ?? speakers[e.role]);
  return h("li", { class: "machinery" }, h("details", {},
    h("summary", { class: "speaker" }, name, e.tool && h("code", {}, e.tool.slice(0, 80)), h("span", { class: "gist" }, e.text.slice(0, 200)), place),
    longText(e.text, e.role === "tool" || e.tool ? "code" : "speech")));
}

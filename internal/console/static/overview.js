import { call } from "./api.js";
import { chart } from "./chart.js";
import { consumerTable } from "./consumers.js";
import { h, update } from "./dom.js";
import { live, refresh, repeat, total } from "./live.js";
import { badge, card, empty, heading, link, muted, table, tally, when } from "./parts.js";
import { count, number, relative, roughly, size } from "./words.js";

const examineMs = 10_000;
const findingsShown = 3;

/** @type {import("./main.js").Page} */
export async function overview(root, _, signal) {
  /** @type {Wire["Finding"][]} */
  let findings = [];
  /** @type {Wire["Watcher"][]} */
  let watchers = [];
  const draw = () => live.status && update(root, ...layout(live.status, findings, watchers));
  const examine = async () => {
    /** @type {[Wire["Findings"], Wire["WatcherList"]]} */
    const answers = await Promise.all([call("GET", "findings", { signal }), call("GET", "sources", { signal })]);
    [{ findings }, { watchers }] = answers;
    draw();
  };
  await Promise.all([refresh(), examine()]);
  live.changes.addEventListener("status", draw, { signal });
  setTimeout(repeat, examineMs, examineMs, examine, signal);
}

/** @param {Wire["Status"]} status @param {Wire["Finding"][]} findings @param {Wire["Watcher"][]} watchers */
function layout(status, findings, watchers) {
  const rates = live.samples.flatMap(({ at, rate }) => (rate === undefined ? [] : { at, value: rate }));
  const backlogs = live.samples.map(({ at, backlog }) => ({ at, value: backlog }));
  const summary = [count(status.sessions, "session"), `${size(status.storedBytes)} stored`, `${size(status.pinnedBytes)} pinned`];
  if (status.nextBackstopAt) summary.push(`next backstop ${relative(status.nextBackstopAt)}`);
  const rate = rates.at(-1)?.value;
  return [
    heading("Overview", summary.join(" · ")),
    attention(findings.filter((finding) => finding.severity === "problem")),
    status.consumers.length > 0 && h("div", { class: "pair", "data-key": "charts" },
      chart("Throughput", rate === undefined ? "–" : roughly(Number(rate.toFixed(1))), "processed a second", rates),
      chart("Backlog", number(total(status, (c) => c.pending)), "pending", backlogs)),
    card("Consumers", status.consumers.length ? consumerTable(status.consumers)
      : empty("No consumers yet", "A plugin declares them. Make one, and start the gateway with --plugin notes.", "gateway plugin new notes")),
    h("div", { class: "pair", "data-key": "places" }, card("Nodes", nodes(status.nodes)), card("Sources", sources(watchers, findings))),
  ];
}

/** @param {Wire["Finding"][]} problems */
function attention(problems) {
  const rest = problems.length - findingsShown;
  return problems.length > 0 && h("section", { class: "attention", "aria-label": "Problems", "data-key": "problems" },
    h("ul", {}, problems.slice(0, findingsShown).map((f) => h("li", {},
      h("strong", {}, f.check === "dead" ? link("dead", { consumer: f.subject }, f.subject) : f.subject),
      h("span", {}, f.detail, " ", muted(f.advice.split("`").map((text, i) => (i % 2 ? h("code", {}, text) : text))))))),
    rest > 0 && h("p", {}, h("code", {}, "gateway doctor"), ` lists ${count(rest, "more problem")}.`));
}

const roles = /** @type {const} */ ({ writer: ["Writer", "good"], follower: ["Follower", "good"], joining: ["Joining", "warn"], down: ["Down", "bad"] });

/** @param {Wire["Node"][]} list */
const nodes = (list) => table([
  ["Node", (n) => [h("strong", {}, n.name), h("small", {}, n.address)]],
  ["Role", (n) => badge(roles[n.role][0], roles[n.role][1]), "short"],
  ["Lag", (n) => (n.role === "down" ? muted("–") : tally(n.lag)), "number"],
  ["Disk free", (n) => (n.role === "down" ? muted("–") : h("span", { class: n.diskFull && "bad" }, size(n.diskFree))), "number"],
], list);

/** @param {Wire["Watcher"][]} watchers @param {Wire["Finding"][]} findings */
function sources(watchers, findings) {
  const list = watchers.flatMap(({ machine, sources }) => sources.map((source) => ({ machine, ...source })));
  if (!list.length) return empty("No folder is watched", "A watcher sends sessions as they end.", "gateway watch ~/.claude/projects");
  return table([
    ["Path", (s) => [h("strong", {}, s.path), h("small", {}, s.machine)]],
    ["State", (s) => {
      const finding = findings.find((f) => f.check === "source" && f.subject === `${s.machine}:${s.path}`);
      return finding ? h("span", { title: finding.detail }, badge("Check", "warn")) : badge("Watching", "good");
    }, "short"],
    ["Files", (s) => tally(s.files), "number"],
    ["Last session", (s) => when(s.lastSessionAt), "number"],
  ], list);
}

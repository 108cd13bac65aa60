// The pieces that pages are made of.
import { search } from "./api.js";
import { h, part, put } from "./dom.js";
import { date, number, relative } from "./words.js";

/** @import { Child } from "./dom.js" */
/** @import { Query } from "./api.js" */

/** @param {string} page @param {Query} query @param {Child} text */
export const link = (page, query, text) => h("a", { href: `#/${page}${search(query)}` }, text);

/** @param {Child} title @param {Child} [subtitle] @param {Child} [actions] */
export const heading = (title, subtitle, actions) =>
  h("div", { class: "heading" }, h("div", {}, h("h1", {}, title), subtitle && h("p", {}, subtitle)), actions);

/** @param {string} title @param {Child[]} content */
export const card = (title, ...content) =>
  h("section", { class: "card", "data-key": title, "aria-label": title }, h("h2", {}, title), ...content);

/** @param {string} title @param {string} advice @param {string} [command] */
export const empty = (title, advice, command) =>
  h("div", { class: "empty" }, h("strong", {}, title), h("p", {}, advice), command && h("code", {}, command));

/** @param {string} text @param {"good" | "warn" | "bad" | "idle"} tone */
export const badge = (text, tone) => h("span", { class: `badge ${tone}` }, text);

/** @param {Child} text */
export const muted = (text) => h("span", { class: "muted" }, text);

/** A count, which recedes when it is zero. @param {number} n */
export const tally = (n) => (n ? number(n) : muted("0"));

/** @param {number | undefined} at */
export const when = (at) => (at ? h("time", { title: date(at) }, relative(at)) : muted("–"));

/** @param {[string, Child][]} pairs those with no value are left out */
export const facts = (pairs) =>
  h("dl", { class: "facts" }, pairs.map(([name, value]) => value && h("div", {}, h("dt", {}, name), h("dd", {}, value))));

/**
 * @template T
 * @typedef {[title: string, cell: (item: T) => Child, kind?: "number" | "short" | "actions"]} Column
 */

/** @template T @param {Column<T>[]} columns @param {T} item @param {string} [key] */
const row = (columns, item, key) => h("tr", { "data-key": key }, columns.map(([, cell, kind]) => h("td", { class: kind }, cell(item))));

/** @template T @param {Column<T>[]} columns @param {T[]} items @param {(item: T) => string} [keyOf] */
export function table(columns, items, keyOf) {
  const titles = columns.map(([title, , kind]) => h("th", { scope: "col", class: kind }, title));
  return h("div", { class: "scroll" }, h("table", {},
    h("thead", {}, h("tr", {}, titles)),
    h("tbody", {}, items.map((item) => row(columns, item, keyOf?.(item))))));
}

/**
 * A table that grows by a page at a time.
 * @template T
 * @param {(after?: string) => Promise<[T[], string | undefined]>} load
 * @param {Column<T>[]} columns @param {HTMLElement} none
 */
export async function pagedTable(load, columns, none) {
  let [items, next] = await load();
  if (!items.length && !next) return none;
  const shown = table(columns, items);
  return h("div", {}, shown, next && showMore(async () => {
    [items, next] = await load(next);
    shown.querySelector("tbody")?.append(...items.map((item) => row(columns, item)));
    return Boolean(next);
  }));
}

/** @param {() => Promise<boolean>} extend says whether there is still more */
export function showMore(extend) {
  const foot = h("div", { class: "more", tabindex: -1 }, action("Show more", async () => {
    if (await extend()) return;
    put(foot, muted("That is all."));
    foot.focus({ preventScroll: true });
  }));
  return foot;
}

/** A button that runs once at a time, and reports its failure. @param {string} text @param {() => Promise<unknown>} run @param {import("./dom.js").Attributes} attributes */
export function action(text, run, attributes = {}) {
  let running = false;
  const button = h("button", { ...attributes, onclick: async () => {
    if (running) return;
    button.ariaBusy = String((running = true));
    await run().catch((error) => error.name === "AbortError" || toast(error.message, "bad"));
    button.ariaBusy = String((running = false));
  } }, text);
  return button;
}

/** A one-field form. @param {string} label @param {string} value @param {string} verb @param {(text: string) => void} submit */
export function finder(label, value, verb, submit) {
  const input = h("input", { type: "search", placeholder: label, "aria-label": label, value, spellcheck: "false" });
  const form = h("form", { class: "finder" }, input, h("button", {}, verb));
  form.onsubmit = (event) => {
    event.preventDefault();
    submit(input.value);
  };
  return form;
}

const toastMs = 8000;
let toastTimer = 0;

/** @param {string} text @param {"good" | "bad"} tone */
export function toast(text, tone = "good") {
  put(part("#toast"), h("p", { class: tone }, text));
  clearTimeout(toastTimer);
  toastTimer = window.setTimeout(() => put(part("#toast")), toastMs);
}

/**
 * Asks before an action. Cancel has the focus.
 * @param {string} question @param {Child} detail @param {string} verb @param {"primary" | "danger"} tone
 * @returns {Promise<boolean>}
 */
export function confirm(question, detail, verb, tone) {
  /** @type {HTMLDialogElement} */
  const dialog = h("dialog", { "aria-labelledby": "question" }, h("h2", { id: "question" }, question), detail,
    h("div", { class: "buttons" },
      h("button", { autofocus: true, onclick: () => dialog.close() }, "Cancel"),
      h("button", { class: tone, onclick: () => dialog.close(verb) }, verb)));
  part("main").append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue === verb);
    };
  });
}

const foldChars = 1500;
const unfoldChars = 200_000;

/** Foreign text of any length, of which a part is laid out at a time. @param {string} text @param {string} kind */
export function longText(text, kind) {
  const shown = h("div", { class: `text ${kind}`, dir: "auto", tabindex: -1 });
  /** @param {number} length */
  const show = (length) => {
    const rest = text.length - length;
    const unfold = () => (show(length + unfoldChars), shown.focus({ preventScroll: true }));
    put(shown, text.slice(0, length), rest > 0 && h("button", { class: "plain", onclick: unfold }, `… ${number(rest)} more characters`));
  };
  show(foldChars);
  return shown;
}

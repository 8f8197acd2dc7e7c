// What the plainer views are made of: a bar over a scrolling column of sections.

import { el } from "../lib/dom.js";

/** @import { Child } from "../lib/dom.js" */

/**
 * @param {string} name
 * @param {Child} beside At the other end of the bar.
 * @param {...Child} sections
 */
export function page(name, beside, ...sections) {
  return el(
    "section",
    { class: "view", "aria-label": name },
    el("header", "bar", el("h1", {}, name), typeof beside === "string" ? el("p", "muted", beside) : beside),
    el("div", "scroll", el("div", "page", ...sections)),
  );
}

/**
 * @param {string} title
 * @param {Child} about
 * @param {...Child} children
 */
export function section(title, about, ...children) {
  const heading = el("header", {}, el("h2", {}, title), about && el("p", "muted", about));
  return el("section", { class: "section", "data-key": title }, heading, ...children);
}

/**
 * @param {HTMLElement[]} all
 * @param {string} none Says what to do if there are none.
 */
export function items(all, none) {
  return all.length > 0 ? el("ul", "items", ...all) : el("p", "none muted", none);
}

/**
 * @param {string} key
 * @param {string} title
 * @param {Child[]} lines
 * @param {...Child} trailing Badges and buttons.
 */
export function item(key, title, lines, ...trailing) {
  const text = el("div", "text", el("h3", {}, title), ...lines.map((line) => line && el("p", "muted", line)));
  return el("li", { "data-key": key }, text, el("div", "actions", ...trailing));
}

/**
 * @param {string} client
 * @param {string | null | undefined} workspace
 */
export function whoAndWhere(client, workspace) {
  return el("span", {}, el("bdi", {}, client), workspace && " in ", workspace && el("code", {}, workspace));
}

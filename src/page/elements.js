// Building elements. Names from a target only ever become text nodes.
"use strict";

/** @typedef {Node | string | null | undefined | false} Child */

/**
 * @template {Element} T
 * @param {T} element
 * @param {Record<string, string | number>} attributes
 * @param {Child[]} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  for (const child of children) if (child) element.append(child);
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {Record<string, string | number>} attributes
 * @param {...Child} children
 */
function el(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {...Child} children
 */
function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * @param {Child | Child[]} label
 * @param {(event: MouseEvent) => void} action
 * @param {Record<string, string | number>} attributes
 */
function button(label, action, attributes = {}) {
  const element = el("button", { type: "button", ...attributes }, ...[label].flat());
  element.onclick = action;
  return element;
}

/** @typedef {{key: string, label: string}} Option */

/**
 * Buttons of which one is pressed.
 * @param {string} title
 * @param {Option[]} options
 * @param {string} chosen
 * @param {(key: string) => void} choose
 */
function choice(title, options, chosen, choose) {
  const buttons = options.map(({ key, label }) =>
    button(label, () => choose(key), { "data-key": key, "aria-pressed": `${key === chosen}` }),
  );
  const attributes = { class: "choice", role: "group", "aria-label": title, "data-key": title };
  return el("div", attributes, ...buttons);
}

/**
 * The same as a list that drops down.
 * @param {string} title
 * @param {Option[]} options
 * @param {string} chosen
 * @param {(key: string) => void} choose
 */
function dropDown(title, options, chosen, choose) {
  const items = options.map(({ key, label }) =>
    el("option", { value: key, "data-key": key }, label),
  );
  const select = el("select", { "aria-label": title }, ...items);
  select.value = chosen;
  select.onchange = ({ target }) => choose(/** @type {HTMLSelectElement} */ (target).value);
  return select;
}

/**
 * @param {string} id
 * @param {string} title
 * @param {Child[]} controls
 * @param {...Child} content
 */
function section(id, title, controls, ...content) {
  const heading = el("div", { class: "heading" }, el("h2", {}, title), ...controls);
  return el("section", { id }, heading, ...content);
}

/** @param {Child} text */
function faint(text) {
  return text && el("span", { class: "faint" }, text);
}

/** Pushes what follows it to the end of the line. */
function spacer() {
  return el("span", { class: "spacer" });
}

/** @param {string} text */
function warning(text) {
  return el("p", { class: "warning" }, visible(text));
}

/** @param {string} text @param {string} tone */
function tag(text, tone = "") {
  return el("span", { class: `tag ${tone}` }, text);
}

/** @param {string} variable of the style, with a colour */
function swatch(variable) {
  return el("i", { style: `background: var(${variable})` });
}

/** With real spaces between them, so that they can be copied as text. @param {...Child} children */
function spaced(...children) {
  return children.filter(Boolean).flatMap((child, i) => (i ? [" ", child] : [child]));
}

/** A line number or an offset stays in one piece with the end of its file's name. @param {string} text */
function unbrokenEnd(text) {
  const end = /.{0,12}(:\d+|\+0x[\da-f]+)$/u.exec(text.slice(-48))?.[0] ?? "";
  return [text.slice(0, text.length - end.length), end && el("span", { class: "unbroken" }, end)];
}

/** @param {string} name @param {string} place */
function nameAndPlace(name, place) {
  return [
    el("code", { class: "name" }, ...unbrokenEnd(visible(name))),
    place && el("code", { class: "place" }, ...unbrokenEnd(visible(place))),
  ];
}

/** @param {string | undefined} source */
function sourceLine(source) {
  return source && el("pre", { class: "source" }, visible(source));
}

/**
 * A screen reader reads a readout's changes only while its picture has the focus.
 * @param {HTMLElement} picture
 * @param {HTMLElement} readout
 */
function announceWhileFocused(picture, readout) {
  picture.addEventListener("focus", () => readout.setAttribute("aria-live", "polite"));
  picture.addEventListener("blur", () => readout.removeAttribute("aria-live"));
}

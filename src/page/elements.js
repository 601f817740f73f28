// Building elements and wording figures. Names from a target only ever become text nodes.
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
 * @param {string} label
 * @param {() => void} action
 * @param {Record<string, string | number>} attributes
 */
function button(label, action, attributes = {}) {
  const element = el("button", { type: "button", ...attributes }, label);
  element.addEventListener("click", action);
  return element;
}

/**
 * Buttons of which one is pressed.
 * @param {string} title
 * @param {string[]} labels
 * @param {number} chosen
 * @param {(index: number) => void} choose
 */
function choice(title, labels, chosen, choose) {
  const buttons = labels.map((label, index) => button(label, () => (press(index), choose(index))));
  /** @param {number} index */
  const press = (index) =>
    buttons.forEach((b, i) => b.setAttribute("aria-pressed", `${i === index}`));
  press(chosen);
  return el("div", { class: "choice", role: "group", "aria-label": title }, ...buttons);
}

/**
 * @param {string} label
 * @param {(text: string) => void} search gets the text in lower case
 */
function searchBox(label, search) {
  const input = el("input", { type: "search", placeholder: label, "aria-label": label });
  input.addEventListener("input", () => search(input.value.toLowerCase()));
  return input;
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

/** Control characters are spelled out, so that none can hide or reorder text. @param {string} text */
function visible(text) {
  return text.replace(
    // eslint-disable-next-line no-control-regex
    /[\u0000-\u001f\u007f-\u009f\u2028-\u202e\u2066-\u2069]/g,
    (character) => "\\x" + character.charCodeAt(0).toString(16).padStart(2, "0"),
  );
}

/** @param {number} bytes */
function formatSize(bytes) {
  if (bytes < 1024) return `${Math.round(bytes)} B`;
  const units = ["KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
  let value = bytes / 1024;
  let unit = 0;
  for (; value >= 1023.95 && unit < units.length - 1; unit++) value /= 1024;
  return `${value.toFixed(1)} ${units[unit]}`;
}

/** For axes, whose sizes are round. @param {number} bytes */
function formatRoundSize(bytes) {
  return formatSize(bytes).replace(".0 ", " ");
}

/** @param {number} count */
function formatCount(count) {
  return count.toLocaleString("en-US");
}

/** @param {number} count @param {string} noun */
function formatCounted(count, noun) {
  return `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {number} change @param {(value: number) => string} format */
function formatChange(change, format) {
  return (change < 0 ? "−" : change > 0 ? "+" : "") + format(Math.abs(change));
}

/** Never rounds a part to 0% or to 100%. @param {number} part @param {number} whole */
function formatShare(part, whole) {
  const percent = whole ? (100 * part) / whole : 0;
  if (part && percent < 1) return "<1%";
  return part < whole && percent > 99 ? ">99%" : `${percent.toFixed(0)}%`;
}

/** @param {number} nanoseconds */
function formatTime(nanoseconds) {
  const seconds = nanoseconds / 1e9;
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 120) return `${seconds.toFixed(1)} s`;
  if (seconds < 7200) return `${(seconds / 60).toFixed(1)} min`;
  return `${(seconds / 3600).toFixed(1)} h`;
}

/**
 * Calls `draw` now and then: when the element's width or the theme has changed.
 * @param {HTMLElement} element
 * @param {() => void} draw
 */
function keepDrawn(element, draw) {
  let width = 0;
  const stop = new AbortController();
  const observer = new ResizeObserver(() => {
    if (!element.isConnected) {
      observer.disconnect();
      stop.abort();
    } else if (element.clientWidth !== width) {
      width = element.clientWidth;
      requestAnimationFrame(draw);
    }
  });
  observer.observe(element);
  document.addEventListener("theme", draw, { signal: stop.signal });
}

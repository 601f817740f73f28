// A table that sorts, filters and opens its rows, and draws only as many as are asked for.

const PAGE_ROWS = 25;

/**
 * @template T
 * @typedef {object} Column
 * @property {string} label
 * @property {(row: T) => number} value
 * @property {(value: number, row: T) => string} format
 * @property {(row: T) => number} [rank] what it sorts by, if not by its value
 * @property {(row: T) => string} [blank] what it shows for a value of 0, if not a dash
 */

/**
 * @template T
 * @typedef {object} TableSpec
 * @property {string} [id] of a table that is not of sites
 * @property {string} title
 * @property {T[]} rows
 * @property {Column<T>[]} columns
 * @property {number} sorted the first column to sort by
 * @property {(row: T) => string} text what the filter searches, and the first column sorts by
 * @property {(row: T) => Child[]} name
 * @property {(row: T) => Child[]} [details]
 */

/** @template T */
class Table {
  /** @param {TableSpec<T>} spec */
  constructor(spec) {
    this.spec = spec;
    this.sorted = spec.sorted; // -1 for the names
    this.descending = true;
    this.query = "";
    this.limit = PAGE_ROWS;
    this.entries = spec.rows.map((row) => ({ row, text: spec.text(row).toLowerCase() }));
    this.headers = [spec.id ? "Name" : "Site", ...spec.columns.map((column) => column.label)].map(
      (label, i) =>
        el(
          "th",
          { scope: "col" },
          button(label, () => this.sortBy(i - 1)),
        ),
    );
    this.body = el("tbody");
    this.count = el("span", { class: "faint" });
    this.more = button("Show more", () => {
      const shown = this.body.childElementCount;
      this.limit *= 3;
      this.draw();
      this.body.children[shown]?.querySelector("button")?.focus();
    });
    this.filter = searchBox(spec.id ? "Filter by name" : "Filter by function or file", (query) => {
      this.query = query;
      this.draw();
    });
    const table = el("table", {}, el("thead", {}, el("tr", {}, ...this.headers)), this.body);
    this.element = section(
      spec.id ?? "sites",
      spec.title,
      [this.count, el("span", { class: "spacer" }), this.filter],
      el("div", { class: "scroller" }, table),
      this.more,
    );
    this.sort();
  }

  /** @param {number} column */
  sortBy(column) {
    this.descending = column === this.sorted ? !this.descending : column >= 0;
    this.sorted = column;
    this.sort();
  }

  sort() {
    const column = this.spec.columns[this.sorted];
    const value = column?.rank ?? column?.value;
    const sign = this.descending ? -1 : 1;
    this.entries.sort(
      (a, b) =>
        sign * (value ? value(a.row) - value(b.row) : +(a.text > b.text) - +(a.text < b.text)),
    );
    this.headers.forEach((header, i) => {
      if (i - 1 !== this.sorted) header.removeAttribute("aria-sort");
      else header.setAttribute("aria-sort", this.descending ? "descending" : "ascending");
    });
    this.draw();
  }

  draw() {
    const entries = this.entries.filter((entry) => entry.text.includes(this.query));
    const shown = entries.slice(0, this.limit);
    this.body.replaceChildren(...shown.map((entry) => this.drawRow(entry.row)));
    this.count.textContent = `${formatCount(shown.length)} of ${formatCount(entries.length)}`;
    this.more.hidden = shown.length === entries.length;
  }

  /** @param {T} row */
  drawRow(row) {
    /** @type {HTMLElement | null} */
    let details = null;
    const toggle = () => {
      details?.remove();
      const cell = details
        ? null
        : el("td", { colspan: this.headers.length }, ...(this.spec.details?.(row) ?? []));
      details = cell && el("tr", { class: "details" }, cell);
      if (details) line.after(details);
      opener.setAttribute("aria-expanded", `${details !== null}`);
    };
    const opener = fill(
      this.spec.details
        ? button("", toggle, { class: "opener", "aria-expanded": "false" })
        : el("span", { class: "plain" }),
      {},
      this.spec.name(row),
    );
    const cells = this.spec.columns.map(({ value, format, blank }) =>
      value(row)
        ? el("td", {}, format(value(row), row))
        : el("td", { class: "faint" }, blank?.(row) ?? "–"),
    );
    const line = el("tr", {}, el("td", {}, opener), ...cells);
    return line;
  }

  /** Shows the first row that has this text, opened. @param {string} text */
  reveal(text) {
    this.filter.value = text;
    this.query = text.toLowerCase();
    this.draw();
    this.body.querySelector("button")?.click();
    this.body.querySelector("button")?.focus();
  }
}

/** @param {string} name @param {string} place */
function nameAndPlace(name, place) {
  return [
    el("code", { class: "name" }, visible(name)),
    el("code", { class: "place" }, visible(place)),
  ];
}

/** @param {string | undefined} source */
function sourceLine(source) {
  return source && el("pre", { class: "source" }, visible(source));
}

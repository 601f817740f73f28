// A table that sorts, filters and opens its rows, and draws only as many as are asked for.

const PAGE_ROWS = 25;

/**
 * A value is a number, or null where it does not apply, or the words for why it is unknown.
 * @template T
 * @typedef {object} Column
 * @property {string} key
 * @property {string} label
 * @property {(row: T) => number | null | string} value
 * @property {(value: number, row: T) => string} format
 * @property {(row: T) => number} [rank] what it sorts by, if not by its value
 */

/**
 * @template T
 * @typedef {object} Details
 * @property {(row: T) => string} key
 * @property {(row: T) => string} opening the value in the view with which the row opens
 * @property {(row: T) => Child[]} content
 */

/**
 * @template T
 * @typedef {object} TableSpec
 * @property {string} id
 * @property {string} title
 * @property {Child} [remark]
 * @property {[string, string]} [words] the first column's title, and the filter's
 * @property {T[]} rows sorting and filtering are remembered for as long as this array stays
 * @property {number} [pageRows]
 * @property {Column<T>[]} columns
 * @property {string} [sorted] the key of the column to sort by at first
 * @property {(row: T) => string} text what the filter searches, and the first column sorts by
 * @property {(query: string) => (row: T) => boolean} [finder] of what else the filter matches
 * @property {(row: T) => Child[]} name
 * @property {Details<T>} [details]
 */

/** @typedef {{key: string, ascending: boolean}} Order the key is "name" for the first column */

/** In the view, "-" before a key turns the usual order around. @template T @param {TableSpec<T>} spec */
function orderOf({ id, columns, sorted }) {
  const chosen = view.get(`${id}.sort`);
  const keys = [...columns.map((column) => column.key), "name"];
  const key = [chosen.replace(/^-/, ""), sorted].find((each) => keys.includes(each ?? ""));
  return { key: key ?? keys[0], ascending: (key === "name") !== chosen.startsWith("-") };
}

/** @template T @param {TableSpec<T>} spec */
function textsOf({ rows, text }) {
  return memo(rows, "texts", [], () => rows.map((row) => text(row).toLowerCase()));
}

/** The indexes of the rows. Those without a value come last. @template T @param {TableSpec<T>} spec @param {Order} order */
function sortRows(spec, { key, ascending }) {
  const column = spec.columns.find((each) => each.key === key);
  const sign = ascending ? 1 : -1;
  const ranks = column
    ? spec.rows.map((row) => {
        const value = (column.rank ?? column.value)(row);
        return typeof value === "number" ? value : sign * Infinity;
      })
    : textsOf(spec);
  return [...ranks.keys()].sort((a, b) => sign * (+(ranks[a] > ranks[b]) - +(ranks[a] < ranks[b])));
}

/** @template T @param {TableSpec<T>} spec @param {Order} order */
function listedRows(spec, order) {
  const { rows, finder } = spec;
  const query = view.query(`${spec.id}.filter`);
  const sorted = memo(rows, "sorted", [order.key, order.ascending], () => sortRows(spec, order));

  return memo(rows, "listed", [sorted, query], () => {
    if (!query) return sorted.map((i) => rows[i]);
    const [texts, finds] = [textsOf(spec), finder?.(query)];
    return sorted.filter((i) => texts[i].includes(query) || finds?.(rows[i])).map((i) => rows[i]);
  });
}

/** An open row stays when others overtake it. @template T @param {TableSpec<T>} spec @param {T[]} listed @param {number} limit */
function shownRows({ id, details }, listed, limit) {
  const first = listed.slice(0, limit);
  const missing = new Set(view.below(`${id}.open.`));
  if (!details) return first;
  for (const row of first) missing.delete(details.key(row));
  return missing.size
    ? [...first, ...listed.filter((row) => missing.has(details.key(row)))]
    : first;
}

/** @template T @param {TableSpec<T>} spec @param {Order} order */
function tableHead({ id, words, columns }, order) {
  const cells = [{ key: "name", label: words?.[0] ?? "Name" }, ...columns].map(({ key, label }) => {
    const isUsual = key === order.key && order.ascending === (key === "name");
    const direction = order.ascending ? "ascending" : "descending";
    return el(
      "th",
      { scope: "col", "data-key": key, ...(key === order.key && { "aria-sort": direction }) },
      button(label, () => view.set({ [`${id}.sort`]: isUsual ? `-${key}` : key })),
    );
  });
  return el("thead", {}, el("tr", {}, ...cells));
}

/**
 * A narrow screen has no room for columns, and shows each figure behind its label.
 * @param {string} label
 * @param {number | null | string} value as that of a column
 * @param {(value: number) => string} format
 */
function figureCell(label, value, format) {
  const attributes = { "data-label": label, "data-key": label };
  if (typeof value === "string")
    return el("td", { ...attributes, class: "unknown", title: value }, "unknown");
  if (value) return el("td", attributes, format(value));
  return el("td", { ...attributes, class: "none" }, value === 0 && "0");
}

/** @template T @param {TableSpec<T>} spec @param {T} row */
function tableRow({ id, columns, name, details, text }, row) {
  const cells = columns.map(({ label, value, format }) =>
    figureCell(label, value(row), (each) => format(each, row)),
  );
  const words = spaced(...name(row));
  if (!details)
    return el("tbody", { "data-key": text(row) }, el("tr", {}, el("td", {}, ...words), ...cells));

  const key = details.key(row);
  const isOpen = view.get(`${id}.open.${key}`) !== "";
  const toggle = () =>
    view.set({
      [`${id}.by.${key}`]: "",
      [`${id}.stacks.${key}`]: "",
      [`${id}.open.${key}`]: isOpen ? "" : details.opening(row),
    });
  const opener = button(words, toggle, { class: "opener", "aria-expanded": `${isOpen}` });
  const content = isOpen && el("td", { colspan: cells.length + 1 }, ...details.content(row));
  return el(
    "tbody",
    { id: `${id}.${key}` },
    el("tr", {}, el("td", {}, opener), ...cells),
    content && el("tr", { class: "details" }, content),
  );
}

/** @template T @param {TableSpec<T>} spec */
function tableSection(spec) {
  const { id, title, words, remark } = spec;
  const order = orderOf(spec);
  const listed = listedRows(spec, order);
  const limit = listLimit(`${id}.rows`, spec.pageRows ?? PAGE_ROWS);
  const shown = shownRows(spec, listed, limit);
  const query = view.get(`${id}.filter`).trim();
  const absence = query ? `Nothing matches “${visible(query)}”.` : "There are none.";

  return section(
    id,
    title,
    [
      faint(`${formatCount(shown.length)} of ${formatCount(listed.length)}`),
      remark,
      spacer(),
      searchBox(`${id}.filter`, words?.[1] ?? "Filter by name"),
    ],
    el(
      "div",
      { class: "scroller" },
      el("table", {}, tableHead(spec, order), ...shown.map((row) => tableRow(spec, row))),
    ),
    !listed.length && el("p", { class: "absence", role: "status" }, absence),
    showMore(`${id}.rows`, limit, listed.length),
  );
}

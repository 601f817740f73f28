// The report on the difference of two dumps.

const DIFF_SITE = { ...STACK, before: 4, after: 5, width: 6 };
/** @type {{key: string, label: string, empty: string, weigh: (before: number, after: number) => number}[]} */
const DIFF_WIDTHS = [
  {
    key: "changed",
    label: "Changed",
    empty: "No stack has changed.",
    weigh: (before, after) => Math.abs(after - before),
  },
  { key: "new", label: "New", empty: "The new dump has nothing here.", weigh: (_, after) => after },
  { key: "old", label: "Old", empty: "The old dump has nothing here.", weigh: (before) => before },
];

/** @typedef {Change & RowStacks & {part: string, key: string}} ChangeRow */

/** With their stacks, of which the changed ones come first. @param {DiffPart} part @param {Stacks} stacks @returns {ChangeRow[]} */
function changeRows({ changes, sites, storage }, stacks) {
  const rows = changes.map((change) => ({
    ...change,
    stacks,
    columns: sites,
    all: /** @type {number[]} */ ([]),
    part: storage,
    key: keyOf(
      hashOf(`${change.storage} ${change.name} ${change.place} ${change.after > change.before}`),
    ),
  }));
  for (let at = 0; at < sites.length; at += DIFF_SITE.width)
    rows[sites[at + DIFF_SITE.place]]?.all.push(at);
  return rows;
}

/** @param {ChangeRow} row */
function changedStacks({ all, columns }) {
  return all.filter((at) => columns[at + DIFF_SITE.before] !== columns[at + DIFF_SITE.after]);
}

class Diff {
  /** @param {DiffData} data */
  constructor(data) {
    this.data = data;
    this.stacks = new Stacks(data);
    this.format = data.counts ? formatCount : formatSize;
    this.rows = data.parts.flatMap((part) => changeRows(part, this.stacks));
  }

  /** @param {number} before @param {number} after */
  change(before, after) {
    return formatChange(after - before, this.format);
  }

  /** @param {number} before @param {number} after */
  fromTo(before, after) {
    return `${this.format(before)} → ${this.format(after)}`;
  }

  /** @param {ChangeRow} row */
  rowWords({ name, place, storage }) {
    return [...nameAndPlace(name, place), storage !== "malloc" && tag(storage)];
  }

  /** @param {ChangeRow} row */
  firstStack(row) {
    return stackKey(row, filteredStacks(row, changedStacks(row))[0]);
  }

  /** A card's figure: the sum over the parts, if there is one. @param {(part: DiffPart) => number} amount */
  figure(amount) {
    const { ofPeaks } = this.data;
    const parts = this.data.parts.filter(({ blind }) => !blind);
    const total = parts.reduce((sum, part) => sum + amount(part), 0);
    const isSum = parts.length === this.data.parts.length && !(ofPeaks && parts.length > 1);
    const apart = parts.map((part) =>
      el(
        "div",
        {},
        formatChange(amount(part), this.format),
        el("small", {}, ` ${storageLabel(part.storage).toLowerCase()}`),
      ),
    );

    if (!parts.length) return el("p", { class: "figure unknown" }, "unknown");
    return el("div", { class: "figure" }, ...(isSum ? [formatChange(total, this.format)] : apart));
  }

  totalCard() {
    const { parts, weight, coversMappings } = this.data;
    const lines = parts.map(({ storage, before, after, blind }) =>
      el(
        "li",
        {},
        el("b", {}, blind ? "unknown" : this.change(before, after)),
        blind ? NO_ALLOCATOR : `${storageLabel(storage)}: ${this.fromTo(before, after)}`,
      ),
    );
    const rest = coversMappings
      ? parts.length === 1 && "Mapped and shared memory have not changed."
      : "No other memory is compared.";
    return el(
      "section",
      { class: "card", id: "change" },
      el("h2", {}, "Change"),
      this.figure(({ before, after }) => after - before),
      el("p", { class: "faint" }, `in ${weight}`),
      el("ol", {}, ...lines),
      rest && el("p", { class: "faint rest" }, rest),
    );
  }

  /** @param {"grew" | "shrank"} id @param {string} title */
  listCard(id, title) {
    const sign = id === "grew" ? 1 : -1;
    /** @param {ChangeRow} row */
    const size = (row) => sign * (row.after - row.before);
    const rows = memo(this, id, [], () =>
      this.rows.filter((row) => size(row) > 0).sort((a, b) => size(b) - size(a)),
    );
    const entries = rows.slice(0, CARD_ENTRIES).map((row) => {
      const open = () =>
        jumpToRow({
          "flame.storage": row.part,
          "sites.sort": sign > 0 ? "" : "-change",
          [`sites.open.${row.key}`]: stackKey(row, row.all[0]),
        });
      return el(
        "li",
        {},
        el("b", {}, this.change(row.before, row.after)),
        button(spaced(...this.rowWords(row)), open),
      );
    });
    return el(
      "section",
      { class: `card ${rows.length ? id : ""}`, id },
      el("h2", {}, title),
      this.figure((part) => sign * part[id]),
      el("p", { class: "faint" }, `in ${formatCounted(rows.length, "place")}`),
      el("ol", {}, ...entries),
    );
  }

  flame() {
    const { stacks, format } = this;
    const parts = this.data.parts.map((part) => ({
      part,
      key: part.storage,
      label: `${storageLabel(part.storage)} ${this.change(part.before, part.after)}`,
    }));
    const [busiest] = [...this.data.parts].sort((a, b) => b.grew + b.shrank - a.grew - a.shrank);
    const { part } = view.pick("flame.storage", parts, busiest.storage);
    const width = view.pick("flame.weight", DIFF_WIDTHS);
    const { sites } = part;
    /** @param {typeof width} by @returns {FlameStacks} */
    const list = (by) => (add) => {
      for (let at = 0; at < sites.length; at += DIFF_SITE.width)
        add(
          sites[at + DIFF_SITE.node],
          by.weigh(sites[at + DIFF_SITE.before], sites[at + DIFF_SITE.after]),
        );
    };
    const [after, before] = memo(part, "sides", [], () =>
      DIFF_WIDTHS.slice(1).map((by) => stacks.tree().sum(list(by))),
    );

    return flameSection(
      {
        stacks,
        inputs: [part, width],
        list: list(width),
        format,
        empty: width.empty,
        colour: (node) => {
          const change = (after[node] - before[node]) / Math.max(after[node], before[node], 1);
          return [change > 0 ? "--grew" : "--shrank", change ? 0.3 + 0.7 * Math.abs(change) : 0];
        },
        remark: (node) =>
          `${this.fromTo(before[node], after[node])} (${this.change(before[node], after[node])})`,
      },
      {
        controls: [viewChoice("flame.weight", "Width", DIFF_WIDTHS, width.key)],
        remarks: [parts.length > 1 && viewChoice("flame.storage", "Memory", parts, part.storage)],
        legend: [
          ["--grew", "grew"],
          ["--shrank", "shrank"],
          ["--runtime", "unchanged"],
        ],
      },
    );
  }

  /** @param {ChangeRow} row */
  details(row) {
    const changed = changedStacks(row);
    const same = row.all.length - changed.length;
    /** @param {number} at @returns {[number, number]} */
    const sides = (at) => [row.columns[at + DIFF_SITE.before], row.columns[at + DIFF_SITE.after]];
    return [
      sourceLine(row.source),
      stackList(row, {
        key: row.key,
        ranked: changed,
        control: faint(`changed${same ? `, and ${formatCount(same)} did not` : ""}`),
        figure: (at) => this.change(...sides(at)),
        tags: (at) => [!sides(at)[0] && tag("new"), !sides(at)[1] && tag("gone")],
        facts: (at) => [this.change(...sides(at)), this.fromTo(...sides(at))],
      }),
    ];
  }

  table() {
    const { format } = this;
    /** @param {ChangeRow} row */
    const errorWords = ({ before, after, error }) =>
      `${Math.abs(after - before) <= error ? "within the error of" : "error"} ${format(error)}`;
    return tableSection({
      id: "sites",
      title: "Changes",
      words: ["Site", "Filter: function, file, caller"],
      rows: this.rows,
      columns: [
        {
          key: "change",
          label: "Change",
          value: (row) => row.after - row.before,
          format: (value) => formatChange(value, format),
        },
        { key: "old", label: "Old", value: (row) => row.before, format },
        { key: "new", label: "New", value: (row) => row.after, format },
        {
          key: "stacks",
          label: "Changed stacks",
          value: (row) => changedStacks(row).length,
          format: formatCount,
        },
      ],
      text: (row) => `${row.name} ${row.place} ${storageLabel(row.storage)}`,
      finder: (query) => {
        const { nodes } = this.stacks.search(query, "sites");
        return (row) => stacksMatch({ ...row, all: changedStacks(row) }, nodes);
      },
      name: (row) => [...this.rowWords(row), row.error > 0 && tag(errorWords(row))],
      details: {
        key: (row) => row.key,
        opening: (row) => this.firstStack(row),
        content: (row) => this.details(row),
      },
    });
  }

  parts() {
    const cards = [
      this.totalCard(),
      this.listCard("grew", "Grew"),
      this.listCard("shrank", "Shrank"),
    ];
    return [
      pageHeader(this.data.title, "", false),
      coverageBlock("Old", this.data.sides[0]),
      coverageBlock("New", this.data.sides[1]),
      el(
        "div",
        { class: "body" },
        el("div", { class: "cards" }, ...cards),
        unlessSame("flame", [view.of("flame")], () => this.flame()),
        unlessSame("sites", [view.of("sites")], () => this.table()),
      ),
    ];
  }
}

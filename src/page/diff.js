// The report on the difference of two dumps.

/** @param {DiffData} data @param {(value: number) => string} format */
function diffFlame(data, format) {
  const tree = new CallTree(
    data,
    data.labels,
    data.labels.map(() => 1),
  );
  /** @param {(before: number, after: number) => number} weigh */
  const sum = (weigh) =>
    tree.sum((add) => {
      for (let at = 0; at < data.stacks.length; at += 3)
        add(data.stacks[at], weigh(data.stacks[at + 1], data.stacks[at + 2]));
    });
  const before = sum((weight) => weight);
  const after = sum((_, weight) => weight);
  const views = [
    {
      label: "Changed",
      sums: () => sum((a, b) => Math.abs(b - a)),
      format,
      empty: "No stack has changed.",
    },
    { label: "New", sums: () => after, format, empty: "The new dump has nothing here." },
    { label: "Old", sums: () => before, format, empty: "The old dump has nothing here." },
  ];
  return new Flame(tree, views, 0, {
    colour: (node) => {
      const change = (after[node] - before[node]) / Math.max(after[node], before[node], 1);
      return [change > 0 ? "--grew" : "--shrank", change ? 0.3 + 0.7 * Math.abs(change) : 0];
    },
    remark: (node) =>
      `${format(before[node])} → ${format(after[node])} (${formatChange(after[node] - before[node], format)})`,
    legend: [
      ["--grew", "grew"],
      ["--shrank", "shrank"],
      ["--runtime", "unchanged"],
    ],
  });
}

/** @param {DiffData} data @param {(value: number) => string} format */
function diffTable(data, format) {
  return new Table({
    title: "Changes",
    rows: data.changes,
    columns: [
      {
        label: "Change",
        value: (row) => row.after - row.before,
        format: (value) => formatChange(value, format),
      },
      { label: "Old", value: (row) => row.before, format },
      { label: "New", value: (row) => row.after, format },
      { label: "Stacks", value: (row) => row.stacks, format: formatCount },
    ],
    sorted: 0,
    text: (row) => `${row.name} ${row.place}`,
    name: (row) => [
      ...nameAndPlace(row.name, row.place),
      row.error > 0 &&
        el(
          "span",
          { class: "tag" },
          `${Math.abs(row.after - row.before) <= row.error ? "within the error of" : "error"} ${format(row.error)}`,
        ),
    ],
    details: (row) => [
      sourceLine(row.source),
      el(
        "ol",
        { class: "stack" },
        ...(row.callers ?? []).map((caller) => el("li", {}, el("code", {}, visible(caller)))),
      ),
    ],
  });
}

/** @param {DiffData} data */
function diffParts(data) {
  const format = data.counts ? formatCount : formatSize;
  const [before, after] = data.sides;
  /** @param {string} kind @param {string} title @param {number} change @param {string} remark */
  const card = (kind, title, change, remark) =>
    el(
      "section",
      { class: `card ${change ? kind : ""}` },
      el("h2", {}, title),
      el("p", { class: "figure" }, formatChange(change, format)),
      el("p", { class: "faint" }, remark),
    );
  const gains = data.changes.filter((change) => change.after > change.before).length;
  const cards = [
    card(
      "",
      "Change",
      after.total - before.total,
      `${data.weight}: ${format(before.total)} → ${format(after.total)}`,
    ),
    card("lost", "Grew", data.grew, `in ${formatCounted(gains, "place")}`),
    card(
      "steady",
      "Shrank",
      -data.shrank,
      `in ${formatCounted(data.changes.length - gains, "place")}`,
    ),
  ];
  return [
    pageHeader(data.title, "", false),
    coverageBlock("Old", before),
    coverageBlock("New", after),
    el(
      "div",
      { class: "body" },
      el("div", { class: "cards" }, ...cards),
      diffFlame(data, format).element,
      diffTable(data, format).element,
    ),
  ];
}

// The histogram of the sizes of heap blocks.

/** @type {{key: keyof SizeClass, label: string, bytes: boolean}[]} */
const SIZE_HEIGHTS = [
  { key: "count", label: "Count", bytes: false },
  { key: "allocated", label: "Bytes", bytes: true },
  { key: "blocks", label: "Live blocks", bytes: false },
  { key: "live", label: "Live bytes", bytes: true },
];

/** @param {number[]} values @param {boolean} bytes @param {number} width */
function paintHistogram(values, bytes, width) {
  const { picture, y } = chartFrame(width, Math.max(0, ...values), bytes);
  const slot = Math.max(width - CHART.left - CHART.right, 1) / Math.max(values.length, 1);
  /** @param {number} index */
  const x = (index) => CHART.left + (index + 0.5) * slot;

  values.forEach((value, i) => {
    const height = value ? Math.max(y(0) - y(value), 1) : 0;
    const bar = { x: x(i) - slot * 0.4, width: slot * 0.8, y: y(0) - height, height };
    picture.append(svg("rect", { class: "bar", ...bar }));
    if (i % Math.ceil(AXIS_LABEL_WIDTH / slot) === 0)
      picture.append(axisLabel(formatRoundSize(8 * 2 ** i), x(i), width));
  });
  return { picture, x };
}

/** @param {ProcessData[]} processes */
function sumSizes(processes) {
  /** @type {SizeClass[]} */
  const classes = [];
  for (const process of processes)
    process.sizes.forEach((sizes, i) => {
      classes[i] ??= { count: 0, allocated: 0, blocks: 0, live: 0 };
      for (const { key } of SIZE_HEIGHTS) classes[i][key] += sizes[key];
    });
  return classes;
}

/** @param {Profile} profile */
function sizesSection({ shown, data }) {
  const classes = sumSizes(shown);
  const height = view.pick("sizes.height", SIZE_HEIGHTS);
  const values = classes.map((each) => each[height.key]);
  const chart = widget(Chart, {
    label: "Blocks by size",
    positions: values.map((_, i) => i),
    first: values.indexOf(Math.max(...values)),
    paint: (width) => paintHistogram(values, height.bytes, width),
    describe: (i) => {
      const { count, blocks, live } = classes[i];
      const over = i ? `over ${formatRoundSize(4 * 2 ** i)}, ` : "";
      return [
        el("b", {}, `${over}up to ${formatRoundSize(8 * 2 ** i)}`),
        `${formatCount(count)} allocated, ${formatCount(blocks)} live (${formatSize(live)})`,
      ];
    },
    empty: shown.some(({ heap }) => heap) ? "Nothing was recorded." : NO_ALLOCATOR,
  });
  const heights = viewChoice("sizes.height", "Height", SIZE_HEIGHTS, height.key);
  return section("sizes", "Block sizes", [heights, faint(data.filtered && "of all sites")], chart);
}

// The tables of pools, scopes and adaptations, and the columns for frames.

/**
 * @template T
 * @param {ProcessData[]} processes
 * @param {(process: ProcessData) => T[]} pick
 */
function rowsOf(processes, pick) {
  return processes.flatMap((process) =>
    pick(process).map((row) => ({
      ...row,
      owner: processes.length > 1 ? processName(process) : "",
    })),
  );
}

/** @param {ProcessData[]} processes @param {"pools" | "scopes"} id @param {string} title */
function totalsSection(processes, id, title) {
  const rows = rowsOf(processes, (process) => process[id]);
  /** @type {[string, Exclude<keyof NamedTotals, "name">, (value: number) => string][]} */
  const columns = [
    ["Live", "live", formatSize],
    ["Peak", "peak", formatSize],
    ["Blocks", "blocks", formatCount],
    ["Count", "count", formatCount],
    ["Cancelled", "cancelled", formatCount],
  ];

  if (!rows.length) return null;
  return tableSection({
    id,
    title,
    rows,
    columns: columns.map(([label, key, format]) => ({
      key,
      label,
      format,
      value: (row) => row[key],
    })),
    sorted: "peak",
    text: (row) => `${row.name} ${row.owner}`,
    name: (row) => nameAndPlace(row.name, row.owner),
  });
}

/** @param {ProcessData[]} processes */
function adaptationsSection(processes) {
  const rows = rowsOf(processes, (process) => process.adaptations);

  if (!rows.length) return null;
  return tableSection({
    id: "adaptations",
    title: "Adaptations",
    rows,
    columns: [
      { key: "bytes", label: "Bytes", value: (row) => row.bytes, format: formatSize },
      { key: "count", label: "Count", value: (row) => row.count, format: formatCount },
    ],
    text: (row) => `${row.name} ${row.place} ${row.owner}`,
    name: (row) => nameAndPlace(row.name, `${row.place} ${row.owner}`),
  });
}

/** @param {ProcessData[]} processes */
function frameSummaries(processes) {
  return rowsOf(processes, ({ frames }) => (frames ? [{ frames }] : [])).map(({ frames, owner }) =>
    el(
      "p",
      { class: "coverage frames" },
      el("b", {}, `Frames${owner && " of "}${owner}: `),
      frames,
    ),
  );
}

/** @param {ProcessData[]} processes @returns {Column<Place>[]} */
function frameColumns(processes) {
  /** @param {number} rate */
  const format = (rate) => rate.toLocaleString("en-US", { maximumSignificantDigits: 3 });
  /** @param {number} index @returns {(place: Place) => number} */
  const perFrame = (index) => (place) =>
    (place.inFrames?.[index] ?? 0) / (place.process.measuredFrames || 1);

  if (!processes.some((process) => process.frames)) return [];
  return [
    { key: "frame-allocations", label: "Allocs/frame", value: perFrame(0), format },
    { key: "frame-frees", label: "Frees/frame", value: perFrame(1), format },
    {
      key: "worst-frame",
      label: "Worst frame",
      value: (place) => place.inFrames?.[2] ?? 0,
      format: formatCount,
    },
  ];
}

// Resident memory: where it is in a process, the older blocks, and what is known of each site.

const OTHERS_ADVICE = 4;
/** The parts of a look, from the bottom of the chart up. A heap whose free part is unknown is whole. */
const BANDS = [
  ["heap in use", "--heap"],
  ["heap free", "--heap-free"],
  ["heap", "--heap-whole"],
  ["stacks", "--stacks"],
  ["mapped", "--mapped"],
  ["shared", "--shared"],
  ["files", "--files"],
];

/** @param {ProcessData} process @param {number[][]} looks @param {number} width */
function paintResident(process, looks, width) {
  // For each look, where each band begins, and where the last one ends.
  const edges = looks.map(([, ...parts]) => {
    let sum = 0;
    return [0, ...parts.map((bytes) => (sum += bytes))];
  });
  const top = edges.reduce((most, each) => Math.max(most, each[BANDS.length]), 0);
  const { picture, y } = chartFrame(width, top, true);
  const x = timeAxis(picture, width, process, looks[looks.length - 1][0]);
  /** @param {number} edge */
  const outline = (edge) =>
    looks.map(([time], i) => `${x(time).toFixed(1)},${y(edges[i][edge]).toFixed(1)}`);

  BANDS.forEach(([name, variable], band) => {
    const points = [...outline(band + 1), ...outline(band).reverse()].join(" ");
    if (looks.some((look) => look[band + 1]))
      picture.append(
        svg("polygon", { points, "data-band": name, style: `fill: var(${variable})` }),
      );
  });
  return { picture, x };
}

/** @param {ProcessData} process @param {number[][]} looks */
function residentChart(process, looks) {
  const times = looks.map(([time]) => time);
  return widget(Chart, {
    label: "Resident memory over time",
    positions: times,
    first: looks.length - 1,
    paint: (width) => paintResident(process, looks, width),
    describe: (index) => [
      el("b", {}, formatTime(Math.max(times[index] - process.start, 0))),
      ...BANDS.map(([name, variable], band) => {
        const bytes = looks[index][band + 1];
        return bytes > 0 && reading(variable, name, bytes);
      }),
    ],
    empty: "",
  });
}

/** @param {ResidentData} resident */
function splitTable({ shares, hasStart }) {
  const unknown = "the look could not tell";
  const titles = hasStart ? ["Part", "Start", "End", "Change"] : ["Part", "Resident"];
  const rows = shares.map(({ label, detail, start, end }) => {
    const change = start === undefined || end === undefined ? unknown : end - start;
    const variable = BANDS.find(([name]) => name === label)?.[1] ?? "--resident";
    return el(
      "tr",
      {},
      el("td", {}, swatch(variable), ...spaced(el("b", {}, label), faint(visible(detail)))),
      hasStart && figureCell("Start", start ?? unknown, formatSize),
      figureCell(hasStart ? "End" : "Resident", end ?? unknown, formatSize),
      hasStart && figureCell("Change", change, (bytes) => formatChange(bytes, formatSize)),
    );
  });
  const head = el("tr", {}, ...titles.map((title) => el("th", { scope: "col" }, title)));
  return el(
    "div",
    { class: "scroller split" },
    el("table", {}, el("thead", {}, head), el("tbody", {}, ...rows)),
  );
}

/** It is about the process with the most, and has only the advice for the others. @param {ProcessData[]} processes */
function residentSection(processes) {
  const [largest, ...others] = processes
    .flatMap((process) => (process.resident ? [{ process, resident: process.resident }] : []))
    .sort((a, b) => b.resident.bytes - a.resident.bytes);
  if (!largest) return null;

  const { process, resident } = largest;
  const ofOthers = others.flatMap((other) =>
    other.resident.advice.map((line) => `${processName(other.process)}: ${line}`),
  );
  return section(
    "resident",
    "Resident memory",
    [
      el("span", {}, resident.total),
      faint(processes.length > 1 && `of the largest, ${processName(process)}`),
    ],
    ...[...resident.advice, ...ofOthers.slice(0, OTHERS_ADVICE)].map((line) =>
      el("p", { class: "advice" }, visible(line)),
    ),
    ...resident.gaps.map(warning),
    el(
      "div",
      { class: "charts" },
      resident.timeline.length > 1 && residentChart(process, resident.timeline),
      splitTable(resident),
    ),
  );
}

/** @param {ProcessData[]} processes @param {boolean} inspected */
function olderSection(processes, inspected) {
  const rows = rowsOf(processes, ({ older, olderScanned }) =>
    older.map((each) => ({ ...each, scanned: olderScanned })),
  );
  /** @param {OlderClass} row */
  const name = (row) => `${formatCount(row.size)} B${row.type && " "}${row.type}`;
  /** @param {OlderClass} row */
  const remark = ({ holder, resembles }) =>
    [holder, resembles && `a guess, by their size: they look like the blocks of ${resembles}`]
      .filter(Boolean)
      .join("; ");
  const when = processes.some((process) => process.olderOfStart) ? ", as of the attach" : "";

  if (!rows.length) return null;
  return tableSection({
    id: "older",
    title: inspected ? "Heap blocks" : `Blocks from before the attach${when}`,
    rows,
    columns: [
      { key: "bytes", label: "Bytes", value: (row) => row.bytes, format: formatSize },
      { key: "blocks", label: "Blocks", value: (row) => row.blocks, format: formatCount },
      {
        key: "lost",
        label: "Lost",
        value: (row) => (row.scanned ? row.lost : "not scanned"),
        format: formatSize,
      },
      { key: "pinned", label: "Pins free heap", value: (row) => row.pinned, format: formatSize },
    ],
    text: (row) => `${name(row)} ${remark(row)} ${row.owner}`,
    name: (row) => [...nameAndPlace(name(row), row.owner), faint(visible(remark(row)))],
  });
}

/** @param {ProcessData[]} processes */
function partsSection(processes) {
  const rows = rowsOf(processes, ({ resident }) => resident?.parts ?? []);

  if (!rows.length) return null;
  return tableSection({
    id: "parts",
    title: "Largest mappings and files in memory",
    rows,
    columns: [{ key: "bytes", label: "In memory", value: (row) => row.bytes, format: formatSize }],
    text: (row) => `${row.name} ${row.place} ${row.owner}`,
    name: (row) => nameAndPlace(row.name, `${row.place} ${row.owner}`),
  });
}

/** A place that is mostly untouched is ranked by what is resident. @param {Place} place @param {number} bytes */
function residentRank(place, bytes) {
  return place.hollow ? Math.min(place.resident ?? 0, bytes) : bytes;
}

/** @param {Place[]} places @returns {Column<Place>[]} */
function residentColumns(places) {
  /** @param {Place} place */
  const value = (place) => {
    if (isOfTouches(place)) return null;
    return place.resident ?? (place.sums[LIVE.index] && "no look has measured it");
  };
  const isMeasured = memo(places, "measured", [], () =>
    places.some((place) => place.resident !== undefined),
  );
  return isMeasured ? [{ key: "resident", label: "Resident", value, format: formatSize }] : [];
}

/** Lines on a place, apart from what its evidence has said. @param {Place} place @param {string} evidence */
function residentRemarks(place, evidence) {
  const { cause, hollow, resident, pinned, lostMappings: lost } = place;
  return [
    cause && !evidence.includes(cause) && cause,
    isOfTouches(place) && "these pages may lie in another site's memory, so they are in no total",
    hollow && `only ${formatSize(resident ?? 0)} of it is resident`,
    pinned && `its blocks pin ${formatSize(pinned)} of free heap`,
    lost &&
      `nothing points to ${formatSize(lost.bytes)} in ${formatCounted(lost.count, "mapping")}`,
  ]
    .filter(Boolean)
    .join("\n");
}

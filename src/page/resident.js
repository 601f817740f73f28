// Resident memory: where it is in each process, the older blocks, and what is known of each site.

const LISTED_SPLITS = 4;

/** @param {ResidentData} resident */
function splitTable({ shares, hasStart }) {
  /** @param {number | undefined} bytes */
  const cell = (bytes) =>
    bytes === undefined ? el("td", { class: "faint" }, "unknown") : el("td", {}, formatSize(bytes));
  const titles = hasStart ? ["Part", "Start", "End", "Change"] : ["Part", "Resident"];
  const rows = shares.map(({ label, detail, start, end }) => {
    const change = start === undefined || end === undefined ? 0 : end - start;
    return el(
      "tr",
      {},
      el("td", {}, el("b", {}, label), " ", el("span", { class: "faint" }, visible(detail))),
      hasStart && cell(start),
      cell(end),
      hasStart && el("td", {}, change ? formatChange(change, formatSize) : ""),
    );
  });
  const head = el("tr", {}, ...titles.map((title) => el("th", { scope: "col" }, title)));
  return el(
    "div",
    { class: "scroller" },
    el("table", {}, el("thead", {}, head), el("tbody", {}, ...rows)),
  );
}

/** The processes with the most resident memory come first. @param {ProcessData[]} processes */
function residentSection(processes) {
  const looks = rowsOf(processes, ({ resident }) => (resident ? [resident] : []));
  const listed = looks.sort((a, b) => b.bytes - a.bytes).slice(0, LISTED_SPLITS);
  const blocks = listed.map((look) =>
    el(
      "div",
      {},
      el("h3", {}, look.owner && `${look.owner}: `, look.total),
      splitTable(look),
      ...look.gaps.map((gap) => el("p", { class: "warning" }, visible(gap))),
      ...look.advice.map((line) => el("p", { class: "advice" }, visible(line))),
    ),
  );
  const remark =
    listed.length < looks.length &&
    `of the ${listed.length} largest of ${formatCount(looks.length)} processes; choose another above`;
  return (
    looks.length > 0 &&
    section(
      "resident",
      "Resident memory",
      [el("span", { class: "faint" }, remark)],
      el("div", { class: "charts" }, ...blocks),
    )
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
  return new Table({
    id: "older",
    title: inspected ? "Heap blocks" : `Blocks from before the attach${when}`,
    rows,
    columns: [
      { label: "Bytes", value: (row) => row.bytes, format: formatSize },
      { label: "Blocks", value: (row) => row.blocks, format: formatCount },
      {
        label: "Lost",
        value: (row) => row.lost,
        format: formatSize,
        blank: (row) => (row.scanned ? "–" : "not scanned"),
      },
      { label: "Pins free heap", value: (row) => row.pinned, format: formatSize },
    ],
    sorted: 0,
    text: (row) => `${name(row)} ${remark(row)} ${row.owner}`,
    name: (row) => [
      ...nameAndPlace(name(row), row.owner),
      el("span", { class: "faint" }, visible(remark(row))),
    ],
  }).element;
}

/** @param {ProcessData[]} processes */
function partsSection(processes) {
  const rows = rowsOf(processes, ({ resident }) => resident?.parts ?? []);

  if (!rows.length) return null;
  return new Table({
    id: "parts",
    title: "Largest mappings and files in memory",
    rows,
    columns: [{ label: "In memory", value: (row) => row.bytes, format: formatSize }],
    sorted: 0,
    text: (row) => `${row.name} ${row.place} ${row.owner}`,
    name: (row) => nameAndPlace(row.name, `${row.place} ${row.owner}`),
  }).element;
}

/** Its bytes are estimated from samples of page faults, and are in no total. @param {Place} place */
function isOfTouches(place) {
  return place.storage === "touched";
}

/** @param {Place} place */
function touchedBy(place) {
  return isOfTouches(place) && el("span", { class: "faint" }, "first touched by ");
}

/** A place that is mostly untouched is ranked by what is resident. @param {Place} place @param {number} bytes */
function residentRank(place, bytes) {
  return place.hollow ? Math.min(place.resident ?? 0, bytes) : bytes;
}

/** @param {Place[]} places @returns {Column<Place>[]} */
function residentColumns(places) {
  if (!places.some((place) => place.resident !== undefined)) return [];
  return [
    {
      label: "Resident",
      value: (place) => place.resident ?? 0,
      format: formatSize,
      blank: (place) =>
        place.resident === undefined && place.weights[0] && !isOfTouches(place) ? "?" : "–",
    },
  ];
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

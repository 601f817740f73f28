// The table of processes, and choosing one of them.

const OFFERED_PROCESSES = 200;

/** @param {string} key of a process, or "" for all */
function chooseProcess(key) {
  view.jump({ "flame.peak": "", process: key });
}

/** The table has the processes that this leaves out. @param {Profile} profile */
function processPicker(profile) {
  const { processes, chosen } = profile;
  const offered = new Set([...processes.slice(0, OFFERED_PROCESSES), ...(chosen ? [chosen] : [])]);
  const options = [...offered].map((process) => ({
    key: process.key,
    label: `${processName(process)}, ${profile.ending(process)}`,
  }));
  const all = { key: "", label: `All ${formatCounted(processes.length, "process")}` };
  return dropDown("Process", [all, ...options], chosen?.key ?? "", chooseProcess);
}

/** @returns {Column<Process>[]} */
function processColumns() {
  /** @type {[string, string, (process: Process) => number | null | string][]} */
  const sizes = [
    ["peak", "Heap peak", ({ heap }) => heap?.peak ?? NO_ALLOCATOR],
    ["heap", "Heap", ({ heap }) => heap?.live ?? NO_ALLOCATOR],
    ["mapped-peak", "Mapped peak", ({ mapped }) => mapped.peak],
    ["mapped", "Mapped", ({ mapped }) => mapped.live],
    ["resident", "Resident", ({ residentBytes }) => residentBytes ?? "it was never read"],
    ["lost", "Lost", ({ summary: { verdicts } }) => verdicts.lostBytes || verdicts.lostDoubt || 0],
    [
      "growing",
      "Growing",
      ({ replaced, summary: { verdicts } }) =>
        replaced ? null : (verdicts.growingBytes ?? verdicts.growing),
    ],
  ];
  return [
    ...sizes.map(([key, label, value]) => ({ key, label, value, format: formatSize })),
    {
      key: "findings",
      label: "Findings",
      value: ({ findings, knowsFindings }) =>
        findings.length || (knowsFindings ? 0 : "its bad frees cannot be seen"),
      format: formatCount,
    },
  ];
}

/** @param {Profile} profile */
function processesSection(profile) {
  const { processes, chosen } = profile;
  /** @param {Process} process */
  const chooser = (process) =>
    button(
      spaced(el("span", { class: "name" }, processName(process)), faint(profile.ending(process))),
      () => chooseProcess(process === chosen ? "" : process.key),
      { class: "chooser", "aria-pressed": `${process === chosen}` },
    );

  return tableSection({
    id: "processes",
    title: "Processes",
    remark: faint(profile.jointPeak()),
    words: ["Process", "Filter: name, command, pid"],
    rows: processes,
    pageRows: 8,
    columns: processColumns(),
    text: (process) => `${processName(process)} ${process.command.join(" ")}`,
    name: (process) => [chooser(process)],
  });
}

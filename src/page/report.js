// The report on one dump.

/** The weights of a site, in the order of its columns in the data. */
const WEIGHTS = [
  { key: "live", label: "Live", format: formatSize },
  { key: "peak", label: "At peak", format: formatSize },
  { key: "lost", label: "Lost", format: formatSize },
  { key: "allocated", label: "Allocated", format: formatSize },
  { key: "count", label: "Count", format: formatCount },
];
const SITE = { place: 0, node: 1, blamed: 2, number: 3, weights: 4, width: 4 + WEIGHTS.length };
const LISTED_STACKS = 50;
/** @type {[VerdictName, string, string][]} */
const VERDICTS = [
  ["lost", "Lost", "Blocks that nothing points to any more."],
  ["growing", "Growing", "Live blocks of the sites that keep reaching new highs."],
  ["steady", "Steady", "The other live blocks."],
  ["undecided", "Undecided", "Sites with too few samples to tell."],
];

/** @typedef {PlaceData & {process: ProcessData, sites: number[], weights: number[]}} Place */

/** @param {ProcessData} process */
function processName(process) {
  const owner = process.owner ? `, ${visible(process.owner)}` : "";
  return `${visible(process.comm)} (pid ${process.pid}${owner})`;
}

/** With the sums of their sites. @param {ProcessData} process @returns {Place[]} */
function placesOf(process) {
  const places = process.places.map((place) => ({
    ...place,
    process,
    sites: /** @type {number[]} */ ([]),
    weights: WEIGHTS.map(() => 0),
  }));
  for (let at = 0; at < process.sites.length; at += SITE.width) {
    const { sites, weights } = places[process.sites[at + SITE.place]];
    sites.push(at);
    for (let i = 0; i < weights.length; i++) weights[i] += process.sites[at + SITE.weights + i];
  }
  return places;
}

class DumpReport {
  /** @param {ReportData} data @param {number} pid of the process to show, or 0 for all */
  constructor(data, pid) {
    this.data = data;
    this.tree = new CallTree(
      data,
      data.frames.map((frame) => frame[0]),
      data.frames.map((frame) => frame[2]),
    );
    this.firstWeight = Math.max(
      WEIGHTS.findIndex(({ key }) => key === data.sort),
      0,
    );
    this.body = el("div", { class: "body" });
    this.shown = data.processes;
    const chosen = data.processes.find((process) => process.pid === pid);
    this.show(chosen ? [chosen] : data.processes);
  }

  chosenPid() {
    return this.shown === this.data.processes ? 0 : this.shown[0].pid;
  }

  parts() {
    const { processes } = this.data;
    const names = processes.map((process) => `${processName(process)}, ${process.ending}`);
    const options = [`All ${processes.length} processes`, ...names].map((name) =>
      el("option", {}, name),
    );
    const picker = el("select", { "aria-label": "Process" }, ...options);
    picker.selectedIndex = this.chosenPid() ? processes.indexOf(this.shown[0]) + 1 : 0;
    picker.addEventListener("change", () => {
      this.show(picker.selectedIndex ? [processes[picker.selectedIndex - 1]] : processes);
      if (this.data.live) picker.blur();
    });
    const subtitle =
      processes.length === 1 ? `pid ${processes[0].pid}, ${processes[0].ending}` : "";
    return [
      pageHeader(this.data.title, subtitle, processes.length > 1 && picker),
      el("p", { class: "command" }, visible(processes[0]?.command.join(" ") ?? "")),
      coverageBlock("Coverage", this.data),
      this.body,
      this.skipped(),
    ];
  }

  skipped() {
    const lines = this.data.skipped.map((line) => el("p", {}, visible(line)));
    const count = el("span", { class: "faint" }, formatCount(lines.length));
    return lines.length > 0 && section("skipped", "Skipped", [count], ...lines);
  }

  /** @param {ProcessData[]} processes */
  show(processes) {
    this.shown = processes;
    this.body.replaceChildren();
    fill(this.body, {}, this.data.inspected ? this.inspection(processes) : this.trace(processes));
  }

  /** @param {ProcessData[]} processes */
  inspection(processes) {
    return [residentSection(processes), olderSection(processes, true), partsSection(processes)];
  }

  /** @param {ProcessData[]} processes */
  trace(processes) {
    const places = processes.flatMap(placesOf);
    const table = this.table(places);
    const unfiltered = this.data.filtered ? "of all sites" : "";
    const several = processes.length > 1 ? `of the largest, ${processName(processes[0])}` : "";
    const hasShared = processes[0]?.places.some((place) => place.storage === "shared");
    const remarks = [several || unfiltered, hasShared && "shared mappings count only as resident"];
    const beyond = this.data.verdicts.beyond.map((line) =>
      el("p", { class: "warning" }, visible(line)),
    );
    return [
      el(
        "div",
        { class: "cards" },
        ...VERDICTS.slice(0, this.data.sampled ? 4 : 3).map((verdict) =>
          this.card(verdict, processes, places, table),
        ),
      ),
      beyond.length > 0 && el("div", { id: "beyond" }, ...beyond),
      this.findings(processes),
      residentSection(processes),
      processes.length > 0 &&
        el(
          "div",
          { class: "charts" },
          timelineSection(processes[0], remarks.filter(Boolean).join("; ")),
          sizesSection(processes, unfiltered),
        ),
      this.flame(places).element,
      ...frameSummaries(processes),
      table.element,
      olderSection(processes, false),
      partsSection(processes),
      ...annotationSections(processes),
    ];
  }

  /**
   * @param {[VerdictName, string, string]} verdict
   * @param {ProcessData[]} processes
   * @param {Place[]} places
   * @param {Table<Place>} table
   */
  card([name, title, meaning], processes, places, table) {
    const { verdicts, frames } = this.data;
    /** @param {Place} place */
    const bytes = (place) => place[name]?.bytes ?? 0;
    /** @param {Place} place */
    const weight = (place) =>
      name === "steady" ? residentRank(place, bytes(place)) : bytes(place);
    const listed = places.filter(bytes).sort((a, b) => weight(b) - weight(a));
    const entries = listed.slice(0, 3).map((place, rank) => {
      const [label, where] = frames[place.frame];
      const link = fill(
        button("", () => table.reveal(`${label} ${where} `)),
        {},
        [touchedBy(place), ...nameAndPlace(label, where)],
      );
      const bounds = place.high
        ? `${formatSize(place.low ?? 0)} to ${formatSize(place.high)}\n`
        : "";
      const evidence = bounds + ((rank === 0 && place[name]?.evidence) || "");
      return el(
        "li",
        {},
        el("b", {}, (place.high || isOfTouches(place) ? "~" : "") + formatSize(bytes(place))),
        link,
        rank === 0 && sourceLine(place.source),
        evidence && el("p", { class: "evidence" }, evidence),
      );
    });
    const caveat =
      name === "lost" ? verdicts.lostCaveat : name === "growing" ? verdicts.growingCaveat : "";
    const hasAny = listed.length > 0 || (name === "growing" && caveat !== "");
    const scope = processes.length < this.data.processes.length ? " in all processes" : "";
    return el(
      "section",
      { class: `card ${hasAny ? name : ""}`, id: name },
      el("h2", {}, title),
      el("p", { class: "figure" }, verdicts[name], el("small", {}, ` ${caveat}${scope}`)),
      el("p", { class: "faint" }, meaning),
      el("ol", {}, ...entries),
    );
  }

  /** Innermost first. @param {number} node @param {number} blamed */
  stack(node, blamed) {
    const list = el("ol", { class: "stack" });
    for (let depth = 0; node; node -= this.data.nodeSteps[node], depth++) {
      const [name, place, owner] = this.data.frames[this.data.nodeFrames[node]];
      const kind = depth === blamed ? "blamed" : owner < 2 ? "faint" : "";
      list.append(el("li", { class: kind }, ...nameAndPlace(name, place)));
    }
    return list;
  }

  /** @param {ProcessData[]} processes */
  findings(processes) {
    const entries = processes.flatMap((process) =>
      process.findings.map((finding) => {
        const times = finding.count > 1 ? `, ${formatCount(finding.count)} times` : "";
        const facts = `${finding.address} in ${processName(process)}${times}`;
        const entry = el(
          "details",
          {},
          el(
            "summary",
            {},
            el("b", {}, visible(finding.title)),
            el("code", {}, visible(finding.labels)),
            el("span", { class: "faint" }, facts),
          ),
        );
        const columns = () =>
          finding.stacks.map(({ label, node, blamed }) =>
            el("div", {}, el("h3", {}, label), this.stack(node, blamed)),
          );
        entry.addEventListener(
          "toggle",
          () => entry.append(el("div", { class: "stacks" }, ...columns())),
          { once: true },
        );
        return entry;
      }),
    );
    entries[0]?.setAttribute("open", "");
    return (
      entries.length > 0 &&
      section(
        "findings",
        "Findings",
        [el("span", { class: "faint" }, formatCount(entries.length))],
        ...entries,
      )
    );
  }

  /** @param {Place[]} places */
  flame(places) {
    const { storage, verdicts } = this.data;
    const classes = storage === "pools" ? ["pooled", "inline", "foreign"] : [storage];
    /** @param {Place} place */
    const isShown = (place) =>
      classes.includes(place.storage) || (place.objects && storage === "malloc");
    const views = WEIGHTS.map(({ key, label, format }, weight) => ({
      label,
      format,
      empty:
        key === "lost" && !verdicts.scanned
          ? "Unknown: there was no scan."
          : "No traced block counts here.",
      sums: () =>
        this.tree.sum((add) => {
          for (const { process, sites } of places.filter(isShown))
            for (const at of sites)
              add(process.sites[at + SITE.node], process.sites[at + SITE.weights + weight]);
        }),
    }));
    const variables = ["--runtime", "--runtime", "--package", "--own"];
    return new Flame(this.tree, views, this.firstWeight, {
      colour: (node) => [variables[this.tree.owners[this.tree.labels[node]]], 1],
      legend: [
        ["--own", "your code"],
        ["--package", "packages"],
        ["--runtime", "runtime and wrappers"],
      ],
    });
  }

  /** @param {Place} place */
  details(place) {
    const { sites } = place.process;
    /** @param {number} at @param {number} weight */
    const weigh = (at, weight) => sites[at + SITE.weights + weight];
    const largest = place.sites
      .sort((a, b) => weigh(b, 0) - weigh(a, 0) || weigh(b, 3) - weigh(a, 3))
      .slice(0, LISTED_STACKS);
    const options = largest.map((at, i) => {
      const number = sites[at + SITE.number] ? ` (site ${sites[at + SITE.number]})` : "";
      const figures = isOfTouches(place)
        ? `about ${formatSize(weigh(at, 0))}, from ${formatCounted(weigh(at, 4), "sample")}`
        : `${formatSize(weigh(at, 0))} live, ${formatCounted(weigh(at, 4), "allocation")}`;
      return el(
        "option",
        {},
        `Stack ${i + 1} of ${formatCount(place.sites.length)}${number}: ${figures}`,
      );
    });
    const picker = el("select", { "aria-label": "Stack" }, ...options);
    const holder = el("div");
    const draw = () => {
      const at = largest[picker.selectedIndex];
      holder.replaceChildren(this.stack(sites[at + SITE.node], sites[at + SITE.blamed]));
    };
    picker.addEventListener("change", draw);
    draw();
    const ofVerdicts = VERDICTS.map(([name]) => place[name]?.evidence ?? "").join("");
    const evidence = ofVerdicts + residentRemarks(place, ofVerdicts);
    return [
      sourceLine(place.source),
      evidence && el("p", { class: "evidence" }, evidence),
      picker,
      holder,
    ];
  }

  /** @param {Place[]} places */
  table(places) {
    const { frames, processes } = this.data;
    /** @param {Place} place */
    const tags = (place) => [
      ...(place.lost || place.lostMappings ? ["lost"] : []),
      ...(place.growing ? ["growing"] : []),
      ...(place.replaces ? ["replaces older blocks"] : []),
      ...(place.hollow ? ["mostly untouched"] : []),
      ...(place.storage === "malloc" ? [] : [place.objects ? "Python objects" : place.storage]),
    ];
    /** @type {Column<Place>[]} */
    const columns = [
      {
        label: WEIGHTS[0].label,
        value: (place) => place.weights[0],
        rank: (place) => residentRank(place, place.weights[0]),
        format: (bytes, place) => (isOfTouches(place) ? "~" : "") + formatSize(bytes),
      },
      ...WEIGHTS.slice(1).map(({ label, format }, i) => ({
        label,
        format,
        value: (/** @type {Place} */ place) => (isOfTouches(place) ? 0 : place.weights[i + 1]),
      })),
      ...residentColumns(places),
      {
        label: "Blocks",
        value: (place) => (isOfTouches(place) ? 0 : place.blocks),
        format: formatCount,
      },
      { label: "Growth", value: (place) => place.rate, format: (rate) => `+${formatSize(rate)}/s` },
      { label: "Temporary", value: (place) => place.temporary, format: formatCount },
      { label: "Stacks", value: (place) => place.sites.length, format: formatCount },
      ...frameColumns(this.shown),
    ];
    if (this.data.sampled)
      columns.push(
        {
          label: "Live, at least",
          value: (place) => place.low ?? place.weights[0],
          format: formatSize,
        },
        { label: "At most", value: (place) => place.high ?? place.weights[0], format: formatSize },
      );
    return new Table({
      title: "Sites",
      rows: places,
      columns,
      sorted: this.firstWeight,
      text: (place) =>
        [
          ...frames[place.frame].slice(0, 2),
          place.labels ?? "",
          ...tags(place),
          place.process.comm,
        ].join(" "),
      name: (place) => [
        touchedBy(place),
        ...nameAndPlace(frames[place.frame][0], frames[place.frame][1]),
        ...tags(place).map((tag) => el("span", { class: `tag ${tag}` }, tag)),
        place.labels && el("code", { class: "faint" }, visible(place.labels)),
        processes.length > 1 && el("span", { class: "faint" }, processName(place.process)),
      ],
      details: (place) => this.details(place),
    });
  }
}

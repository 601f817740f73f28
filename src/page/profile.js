// The data of a report, with what several sections need worked out once.

/** The figures of a site, in the order of their columns in the data. */
const FIGURES = [
  { key: "live", label: "Live", noun: "live", format: formatSize },
  { key: "peak", label: "At peak", noun: "at the peak", format: formatSize },
  { key: "lost", label: "Lost", noun: "lost", format: formatSize },
  { key: "growth", label: "Growth", noun: "", format: formatRate },
  { key: "allocated", label: "Allocated", noun: "allocated", format: formatSize },
  { key: "count", label: "Count", noun: "allocated", format: formatCount },
  { key: "temporary", label: "Temporary", noun: "temporary", format: formatCount },
  { key: "kept", label: "Not lost", noun: "not lost", format: formatSize },
].map((figure, index) => ({ ...figure, index }));
const [LIVE, PEAK, LOST, GROWTH, ALLOCATED, COUNT, TEMPORARY, KEPT] = FIGURES;
const SITE = { ...STACK, holder: 4, figures: 5, width: 5 + FIGURES.length };
const NO_ALLOCATOR = "The heap is unknown, since no known allocator was found.";

/** @typedef {typeof LIVE} Figure */
/** @typedef {ProcessData & {key: string, summary: Summary}} Process */
/** @typedef {PlaceData & {process: Process, sites: number[], sums: number[]}} Place */

/** @template {ProcessData} T @param {T[]} processes */
function inOrderOfStart(processes) {
  return memo(processes, "by start", [], () => [...processes].sort((a, b) => a.start - b.start));
}

/** A process is known by its pid, and a later program of that pid also by its turn. @param {ReportData} data */
function keyedProcesses({ processes, summary }) {
  const keyed = processes.map((process) => ({ summary, ...process, key: "" }));
  /** @type {Map<number, number>} */
  const turns = new Map();
  for (const process of inOrderOfStart(keyed)) {
    const turn = (turns.get(process.pid) ?? 0) + 1;
    turns.set(process.pid, turn);
    process.key = turn > 1 ? `${process.pid}-${turn}` : `${process.pid}`;
  }
  return keyed;
}

/** With the sums of their sites. @param {Process} process @returns {Place[]} */
function placesOf(process) {
  const columns = process.sites;
  const places = process.places.map((place) =>
    Object.assign(place, {
      process,
      sites: /** @type {number[]} */ ([]),
      sums: FIGURES.map(() => 0),
    }),
  );
  for (let at = 0; at < columns.length; at += SITE.width) {
    const { sites, sums } = places[columns[at + SITE.place]];
    sites.push(at);
    for (let i = 0; i < sums.length; i++) sums[i] += columns[at + SITE.figures + i];
  }
  return places;
}

/** @param {Place} place @param {number} at one of its sites @param {Figure} figure */
function siteFigure({ process }, at, figure) {
  return process.sites[at + SITE.figures + figure.index];
}

/** Its bytes are estimated from samples of page faults, and are in no total. @param {Place} place */
function isOfTouches(place) {
  return place.storage === "touched";
}

class Profile {
  /** @param {ReportData} data */
  constructor(data) {
    this.data = data;
    this.stacks = new Stacks(data);
    /** @type {Process[]} */
    this.processes = keyedProcesses(data);
    /** The run has gone on, or may have, since these figures. */
    this.isStale = false;
  }

  get hasSeveral() {
    return this.processes.length > 1;
  }

  /** The process that the reader has chosen, or the only one. */
  get chosen() {
    const key = view.get("process");
    return this.processes.find((process) => process.key === key || !this.hasSeveral);
  }

  /** The processes that the page is about, largest first. */
  get shown() {
    const { chosen } = this;
    return memo(this, "shown", [chosen], () => (chosen ? [chosen] : this.processes));
  }

  get summary() {
    return (this.chosen ?? this.data).summary;
  }

  /** Those of the shown processes. */
  get places() {
    const { shown } = this;
    return memo(shown, "places", [], () =>
      shown.flatMap((process) => memo(process, "places", [], () => placesOf(process))),
    );
  }

  /** @param {Process} process */
  ending(process) {
    return process.running && this.isStale ? "running when last seen" : process.ending;
  }

  /** The most that all heaps have held at one moment, in words. */
  jointPeak() {
    const { peak, peakIsOfPart, sampled } = this.data;
    const least = peakIsOfPart ? "at least " : sampled ? "about " : "";
    return `together, their heaps peaked at ${least}${formatSize(peak)}`;
  }

  /** What stands for a place in the view. @param {Place} place */
  placeKey({ process, frame, storage, pool, suppressed }) {
    const rest = hashOf(`${process.key} ${storage} ${pool} ${suppressed}`);
    return keyOf(mix(rest, this.stacks.frameHash(frame)));
  }

  /** @param {Place} place */
  placeWords(place) {
    const [name, where] = this.data.frames[place.frame];
    return [isOfTouches(place) && faint("first touched by"), ...nameAndPlace(name, where)];
  }

  /** @param {Place} place @returns {RowStacks} */
  rowStacks({ process, sites }) {
    return { stacks: this.stacks, columns: process.sites, all: sites };
  }
}

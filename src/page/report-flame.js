// What the flame graph of a report draws: which figure, of which memory, and at whose peak.

const OFFERED_PEAKS = 50;
const POOL_STORAGES = ["pooled", "inline", "foreign"];
const OWNER_COLOURS = ["--runtime", "--runtime", "--package", "--own"];

/** The choice of storage under which a place is drawn. @param {Place} place */
function storageChoiceOf({ storage, objects }) {
  return objects ? "malloc" : POOL_STORAGES.includes(storage) ? "pools" : storage;
}

/** The places of each choice of storage that there is. @param {Profile} profile */
function storageChoices({ places, data }) {
  return memo(places, "storages", [], () => {
    const keys = new Set(["malloc", "mapped", "shared", "pools", "touched", data.storage]);
    return [...keys]
      .map((key) => ({
        key,
        places: places.filter((place) => storageChoiceOf(place) === key || place.storage === key),
      }))
      .filter((each) => each.places.length || each.key === data.storage);
  });
}

/**
 * Each heap, each mapped total and each pool of each process peaks at a moment of its own. These
 * are the ones that the places belong to, highest first.
 * @param {Place[]} places
 */
function peaksAmong(places) {
  return memo(places, "peaks", [], () => {
    /** @type {Map<string, {key: string, bytes: number, places: Place[]}>} */
    const peaks = new Map();
    for (const place of places.filter(({ sums }) => sums[PEAK.index])) {
      const key = `${place.process.key} ${place.pool ?? place.storage}`;
      const peak = peaks.get(key) ?? { key, bytes: 0, places: [] };
      peaks.set(key, peak);
      peak.bytes += place.sums[PEAK.index];
      peak.places.push(place);
    }
    return [...peaks.values()].sort((a, b) => b.bytes - a.bytes);
  });
}

/** What the graph of these places would have in all. @param {Place[]} places @param {Figure} figure */
function graphTotal(places, figure) {
  if (figure === PEAK) return peaksAmong(places)[0]?.bytes ?? 0;
  return memo(places, `total ${figure.key}`, [], () =>
    places.reduce((sum, place) => sum + place.sums[figure.index], 0),
  );
}

/** Why a figure is unknown in this storage, if it is. @param {Profile} profile @param {Figure} figure @param {string} storage */
function whyUnknown({ summary: { verdicts }, shown }, figure, storage) {
  if (storage === "malloc" && shown.length && !shown.some(({ heap }) => heap)) return NO_ALLOCATOR;
  if (figure === LOST && verdicts.lostDoubt) return `What is lost is ${verdicts.lostDoubt}.`;
  if (figure === GROWTH && verdicts.growingBytes === undefined)
    return `Growth is ${verdicts.growing}.`;
  return "";
}

/** Chooses among the peaks, where there are several. @param {Profile} profile @param {ReturnType<typeof peaksAmong>} peaks @param {string} chosen */
function peakChooser(profile, peaks, chosen) {
  const hasObjects = peaks.some(({ places }) => places[0].objects);
  const options = peaks.slice(0, OFFERED_PEAKS).map(({ key, bytes, places: [place] }) => {
    const own = place.pool
      ? `pool ${visible(place.pool)}`
      : storageLabel(place.storage).toLowerCase();
    const whose = profile.chosen ? "" : `${processName(place.process)}, `;
    const ofPython = place.objects ? "Python objects" : hasObjects && own === "heap" && "malloc";
    return { key, label: `${whose}${ofPython || own}: ${formatSize(bytes)}` };
  });
  const isJoint = !profile.chosen && storageChoiceOf(peaks[0].places[0]) === "malloc";
  return el(
    "p",
    { class: "peaks" },
    ...spaced(
      "The peak of",
      dropDown("Peak of", options, chosen, (key) => view.set({ "flame.peak": key })),
      faint(
        `Each of the ${formatCount(peaks.length)} peaked at its own moment, so they are not added` +
          (isJoint ? `; ${profile.jointPeak()}.` : "."),
      ),
    ),
  );
}

/**
 * What the graph leaves out, or adds up although it never coexisted.
 * @param {Profile} profile
 * @param {Figure} figure
 * @param {{key: string, places: Place[]}} storage
 */
function flameRemarks(profile, figure, storage) {
  const own = graphTotal(storage.places, figure);
  const larger = storageChoices(profile).filter(
    ({ key, places }) =>
      storage.key === "malloc" &&
      (key === "mapped" || key === "shared") &&
      graphTotal(places, figure) > own,
  );
  const { lostCaveat } = profile.summary.verdicts;
  const hasEnded = !profile.chosen && profile.shown.some(({ running }) => !running);

  return [
    ...larger.map(({ key, places }) =>
      warning(
        `This is the heap alone, and ${key} memory has more: ` +
          `${figure.format(graphTotal(places, figure))}. “${storageLabel(key)}” shows it.`,
      ),
    ),
    figure === LOST && lostCaveat && el("p", {}, faint(`Lost ${lostCaveat}.`)),
    figure === LIVE &&
      hasEnded &&
      el("p", {}, faint("A process that has ended counts with what it held last.")),
  ];
}

/** @param {Profile} profile @returns {[string, string][]} */
function flameLegend({ data }) {
  const hasPython = memo(data, "has Python", [], () => data.frames.some((frame) => frame[3]));
  /** @type {[string, string][]} */
  const python = [
    ["--python-own", "your Python"],
    ["--python", "Python's libraries"],
  ];
  return [
    ...(hasPython ? python : []),
    ["--own", hasPython ? "your native code" : "your code"],
    ["--package", "packages"],
    ["--runtime", "runtime and wrappers"],
  ];
}

/** @param {Frame} frame */
function frameColour([, , owner, isPython]) {
  if (!isPython) return OWNER_COLOURS[owner];
  return OWNER_COLOURS[owner] === "--own" ? "--python-own" : "--python";
}

/** @param {Profile} profile @param {Place[]} places @param {Figure} figure @returns {FlameStacks} */
function listSites({ shown, hasSeveral }, places, figure) {
  const query = view.query("flame.search");
  const pid = pidIn(query);
  const found = new Set(
    shown.filter((each) => each.pid === pid || (hasSeveral && each.comm.toLowerCase() === query)),
  );
  const [node, weight] = [SITE.node, SITE.figures + figure.index];

  return (add) => {
    for (let place = 0; place < places.length; place++) {
      const { process, sites } = places[place];
      const [columns, isFound] = [process.sites, found.has(process)];
      for (let i = 0; i < sites.length; i++)
        add(columns[sites[i] + node], columns[sites[i] + weight], isFound);
    }
  };
}

/** @param {Profile} profile */
function reportFlame(profile) {
  const { stacks, data } = profile;
  const figures = FIGURES.filter((each) => each !== KEPT);
  const figure = view.pick("flame.weight", figures, data.sort);
  const storages = storageChoices(profile);
  const storage = view.pick("flame.storage", storages, data.storage);
  const peaks = figure === PEAK ? peaksAmong(storage.places) : [];
  const peak = view.pick("flame.peak", peaks.slice(0, OFFERED_PEAKS));
  const { places } = peak ?? storage;
  const storageOptions = storages.map(({ key, places }) => {
    const total = graphTotal(places, figure);
    const words = total ? figure.format(total) : whyUnknown(profile, figure, key) && "unknown";
    return { key, label: `${storageLabel(key)} ${words}`.trim() };
  });
  const tree = stacks.tree();

  return flameSection(
    {
      stacks,
      inputs: [places, figure],
      list: listSites(profile, places, figure),
      format: figure.format,
      empty: whyUnknown(profile, figure, storage.key) || "No traced block counts here.",
      colour: (node) => [frameColour(tree.frame(node)), 1],
    },
    {
      controls: [viewChoice("flame.weight", "Width", figures, figure.key)],
      remarks: [
        storages.length > 1 && viewChoice("flame.storage", "Memory", storageOptions, storage.key),
        peaks.length > 1 && peakChooser(profile, peaks, peak.key),
        ...flameRemarks(profile, figure, storage),
      ],
      legend: flameLegend(profile),
    },
  );
}

// The table of sites: a row for each line of source, which opens to its evidence and its stacks.

/** @type {[VerdictName, string][]} */
const VERDICTS = [
  ["lost", "Lost"],
  ["growing", "Growing"],
  ["steady", "Steady"],
  ["undecided", "Undecided"],
];
/** A stack with less of its line's growth than this is not called growing. */
const NOTABLE_SHARE = 0.01;

/** @param {Place} place */
function placeTags(place) {
  const tags = [
    (place.lost || place.lostMappings) && "lost",
    place.growing && "growing",
    place.suppressed && "suppressed",
    place.replaces && "replaces older blocks",
    place.hollow && "mostly untouched",
    place.storage !== "malloc" && (place.objects ? "Python objects" : place.storage),
  ];
  return tags.filter((each) => typeof each === "string");
}

/** As the value of a column. @param {Place} place @param {Figure} figure */
function placeFigure(place, figure) {
  const { verdicts } = place.process.summary;
  const sum = place.sums[figure.index];

  if (figure === GROWTH)
    return (
      place.rate ?? (verdicts.growingBytes === undefined ? verdicts.growing : "too few samples")
    );
  if (isOfTouches(place) && figure !== LIVE) return null;
  if (figure !== LOST || sum || !place.sums[LIVE.index]) return sum;
  if (verdicts.lostDoubt) return verdicts.lostDoubt;
  const isJudged = !place.objects && place.storage !== "inline" && place.storage !== "foreign";
  return isJudged ? 0 : "a scan does not judge such blocks";
}

/** @param {Profile} profile @returns {Column<Place>[]} */
function siteColumns({ places, shown, data }) {
  /** @param {Figure} figure @returns {Column<Place>} */
  const column = (figure) => ({ ...figure, value: (place) => placeFigure(place, figure) });
  /** @param {"low" | "high"} key @param {string} label @returns {Column<Place>} */
  const bound = (key, label) => ({
    key,
    label,
    value: (place) => place[key] ?? place.sums[LIVE.index],
    format: formatSize,
  });
  return [
    {
      ...column(LIVE),
      rank: (place) => residentRank(place, place.sums[LIVE.index]),
      format: (bytes, place) => (isOfTouches(place) ? "~" : "") + formatSize(bytes),
    },
    ...[PEAK, LOST, GROWTH, ALLOCATED, COUNT].map(column),
    ...residentColumns(places),
    {
      key: "blocks",
      label: "Blocks",
      value: (place) => (isOfTouches(place) ? null : place.blocks),
      format: formatCount,
    },
    column(TEMPORARY),
    { key: "stacks", label: "Stacks", value: (place) => place.sites.length, format: formatCount },
    ...frameColumns(shown),
    ...(data.sampled ? [bound("low", "Live, at least"), bound("high", "At most")] : []),
  ];
}

/** The figures by which a place's stacks can be listed. @param {Place} place */
function stackFigures(place) {
  const usual = isOfTouches(place) ? [LIVE, GROWTH] : FIGURES;
  const present = usual.filter(
    (figure) => place.sums[figure.index] && (figure !== KEPT || place.sums[LOST.index]),
  );
  return present.length ? present : [LIVE];
}

/** The one that is chosen for the row, or else the one that the table is sorted by. @param {Profile} profile @param {Place} place */
function figureInQuestion(profile, place) {
  const sorted = view.get("sites.sort").replace(/^-/, "") || profile.data.sort;
  return view.pick(`sites.by.${profile.placeKey(place)}`, stackFigures(place), sorted);
}

/** The sites of a place, with the most of that figure first. @param {Place} place @param {Figure} figure */
function rankedSites(place, figure) {
  /** @param {number} a @param {number} b @param {Figure} by */
  const order = (a, b, by) => siteFigure(place, b, by) - siteFigure(place, a, by);
  return memo(place, `by ${figure.key}`, [], () =>
    [...place.sites].sort(
      (a, b) => order(a, b, figure) || order(a, b, LIVE) || order(a, b, ALLOCATED),
    ),
  );
}

/** The key of the stack with which a row opens. @param {Profile} profile @param {Place} place @param {Figure} figure */
function firstStack(profile, place, figure) {
  const row = profile.rowStacks(place);
  return stackKey(row, filteredStacks(row, rankedSites(place, figure))[0]);
}

/** The figure that a verdict is about, and the place's stack that has most of it. @param {Place} place @param {VerdictName} name */
function culprit(place, name) {
  const rest = place.sums[LOST.index] ? KEPT : LIVE;
  const figure = name === "lost" ? LOST : name === "growing" ? GROWTH : rest;
  const ranked = rankedSites(place, figure);
  // A stack whose blocks are all lost may grow fastest, but it belongs to the other card.
  const at = name === "growing" ? ranked.find((each) => siteFigure(place, each, KEPT)) : undefined;
  return { figure, at: at ?? ranked[0] };
}

/** "from handle_request", or nothing if the place has one stack. @param {Profile} profile @param {Place} place @param {VerdictName} name */
function culpritWords(profile, place, name) {
  const { figure, at } = culprit(place, name);
  const callers = callersOf(profile.rowStacks(place), at);
  const caller = place.sites.length > 1 && callers.find(([, , owner]) => owner >= 2);
  const isAlone = siteFigure(place, at, figure) === place.sums[figure.index];
  const which = isAlone ? "" : figure === GROWTH ? "fastest " : "largest ";
  return caller ? `${which}from ${visible(caller[0])}` : "";
}

/** Each piece stands behind the verdict that it supports. @param {Profile} profile @param {Place} place */
function placeEvidence(profile, place) {
  const pieces = VERDICTS.flatMap(([name, title]) => {
    const verdict = place[name];
    if (!verdict) return [];
    const label = tag(`${title} ${formatSize(verdict.bytes)}`, name);
    return el(
      "div",
      { "data-key": name },
      label,
      el("code", {}, culpritWords(profile, place, name)),
      el("p", { class: "evidence" }, verdict.evidence, verdict.doubt),
    );
  });
  const said = VERDICTS.map(([name]) => place[name]?.evidence ?? "").join("");
  const remarks = residentRemarks(place, said);
  return el(
    "div",
    { class: "verdicts" },
    ...pieces,
    remarks && el("div", {}, tag("Resident"), el("p", { class: "evidence" }, remarks)),
  );
}

/** @param {Profile} profile @param {Place} place @param {number} at @param {Figure} first */
function stackFacts({ data, hasSeveral }, place, at, first) {
  /** @param {Figure} figure */
  const words = (figure) => {
    const value = siteFigure(place, at, figure);
    if (figure === COUNT) return formatCounted(value, isOfTouches(place) ? "sample" : "allocation");
    return `${isOfTouches(place) ? "about " : ""}${figure.format(value)} ${figure.noun}`.trim();
  };
  const others = [LOST, GROWTH, LIVE, COUNT].filter(
    (figure) => figure !== first && siteFigure(place, at, figure),
  );
  const holder = data.holders[place.process.sites[at + SITE.holder] - 1];
  return [
    ...[first, ...others].map(words),
    holder,
    hasSeveral && `in ${processName(place.process)}`,
  ];
}

/** @param {Profile} profile @param {Place} place */
function placeDetails(profile, place) {
  const key = profile.placeKey(place);
  const figure = figureInQuestion(profile, place);
  const figures = stackFigures(place);
  const control = choice("Stacks by", figures, figure.key, (by) =>
    view.set({
      [`sites.by.${key}`]: by,
      [`sites.open.${key}`]: firstStack(profile, place, figures.find((f) => f.key === by) ?? LIVE),
    }),
  );
  return [
    sourceLine(place.source),
    placeEvidence(profile, place),
    stackList(profile.rowStacks(place), {
      key,
      ranked: rankedSites(place, figure),
      control,
      figure: (at) => figure.format(siteFigure(place, at, figure)),
      tags: (at) => [
        siteFigure(place, at, LOST) > 0 && tag("lost", "lost"),
        place.growing &&
          siteFigure(place, at, GROWTH) > NOTABLE_SHARE * place.sums[GROWTH.index] &&
          tag("growing", "growing"),
      ],
      facts: (at) => stackFacts(profile, place, at, figure),
    }),
  ];
}

/** Of a query such as "4711" or "pid 4711", and else NaN. @param {string} query */
function pidIn(query) {
  return Number(/^(?:pid )?(\d+)$/.exec(query)?.[1]);
}

/** @param {Profile} profile */
function sitesSection(profile) {
  const { data, hasSeveral } = profile;
  return tableSection({
    id: "sites",
    title: "Sites",
    words: ["Site", "Filter: function, file, caller, pid"],
    rows: profile.places,
    columns: siteColumns(profile),
    sorted: data.sort,
    text: (place) => {
      const [name, where] = data.frames[place.frame];
      const whose = hasSeveral ? `${place.process.comm} ${place.process.owner ?? ""}` : "";
      return `${name} ${where} ${place.labels ?? ""} ${placeTags(place).join(" ")} ${whose}`;
    },
    finder: (query) => {
      const { nodes } = profile.stacks.search(query, "sites");
      const pid = pidIn(query);
      return (place) => place.process.pid === pid || stacksMatch(profile.rowStacks(place), nodes);
    },
    name: (place) => [
      ...profile.placeWords(place),
      ...placeTags(place).map((text) => tag(text, text)),
      place.labels && el("code", { class: "faint" }, visible(place.labels)),
      !profile.chosen && faint(processName(place.process)),
    ],
    details: {
      key: (place) => profile.placeKey(place),
      opening: (place) => firstStack(profile, place, figureInQuestion(profile, place)),
      content: (place) => placeDetails(profile, place),
    },
  });
}

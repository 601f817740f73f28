// The cards at the top of a report: what is lost, growing and steady, and the largest lines of each.

const CARD_ENTRIES = 3;
/** @type {Record<VerdictName, string>} */
const MEANINGS = {
  lost: "Blocks that nothing points to any more.",
  growing: "Live blocks of the sites that keep reaching new highs.",
  steady: "The other live blocks.",
  undecided: "Sites with too few samples to tell.",
};

/** @param {Profile} profile @param {Place} place @param {VerdictName} name */
function openCulprit(profile, place, name) {
  const { figure, at } = culprit(place, name);
  const key = profile.placeKey(place);
  const weight = figure === KEPT ? LIVE.key : figure.key;
  jumpToRow({
    process: profile.hasSeveral ? place.process.key : "",
    "flame.weight": weight,
    "flame.storage": storageChoiceOf(place),
    "flame.zoom": "",
    "sites.sort": weight,
    [`sites.by.${key}`]: figure.key,
    [`sites.open.${key}`]: stackKey(profile.rowStacks(place), at),
  });
}

/** @param {Profile} profile @param {Place} place @param {VerdictName} name @param {boolean} isFirst */
function cardEntry(profile, place, name, isFirst) {
  const verdict = place[name] ?? { bytes: 0 };
  const context = [
    culpritWords(profile, place, name),
    !profile.chosen && `in ${processName(place.process)}`,
  ];
  const words = spaced(
    ...profile.placeWords(place),
    place.storage === "mapped" && tag("mapped"),
    faint(context.filter(Boolean).join(" ")),
  );
  const bounds = place.high ? `${formatSize(place.low ?? 0)} to ${formatSize(place.high)}\n` : "";
  const evidence = bounds + ((isFirst && verdict.evidence) || "") + (verdict.doubt ?? "");

  return el(
    "li",
    { "data-key": profile.placeKey(place) },
    el("b", {}, (place.high || isOfTouches(place) ? "~" : "") + formatSize(verdict.bytes)),
    button(words, () => openCulprit(profile, place, name)),
    isFirst && sourceLine(place.source),
    evidence && el("p", { class: "evidence" }, evidence),
  );
}

/** @param {Profile} profile @param {VerdictName} name @param {string} title */
function verdictCard(profile, name, title) {
  const { places, summary, chosen } = profile;
  const { verdicts } = summary;
  /** @param {Place} place */
  const rank = (place) => place[name]?.rank ?? place[name]?.bytes ?? 0;
  const listed = places.filter((place) => place[name]).sort((a, b) => rank(b) - rank(a));
  const caveat = { lost: verdicts.lostCaveat, growing: verdicts.growingCaveat }[String(name)];
  const hasAny = listed.length > 0 || (name === "growing" && caveat !== "");
  const figure = chosen?.replaced && name !== "lost" ? "none (replaced by exec)" : verdicts[name];
  const more = listed.length - CARD_ENTRIES;

  return el(
    "section",
    { class: `card ${hasAny ? name : ""}`, id: name },
    el("h2", {}, title),
    el(
      "p",
      { class: `figure ${figure.startsWith("unknown") ? "unknown" : ""}` },
      ...spaced(figure, caveat && el("small", {}, caveat)),
    ),
    el("p", { class: "faint" }, MEANINGS[name]),
    el(
      "ol",
      {},
      ...listed.slice(0, CARD_ENTRIES).map((place, i) => cardEntry(profile, place, name, !i)),
    ),
    more > 0 && el("p", { class: "faint rest" }, `and ${formatCounted(more, "more place")}`),
  );
}

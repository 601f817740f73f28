// The report on one dump: its sections, in their order.

/** The last program of the process that was the first to start. @param {Process[]} processes */
function leadingProcess(processes) {
  const byStart = memo(processes, "by start", [], () =>
    [...processes].sort((a, b) => a.start - b.start),
  );
  return byStart.find(({ pid, replaced }) => pid === byStart[0].pid && !replaced) ?? byStart.at(0);
}

/** @param {Profile} profile */
function reportHeader(profile) {
  const { shown, chosen, hasSeveral } = profile;
  const leader = leadingProcess(shown);
  const others = shown.length > 1 ? ` and ${formatCounted(shown.length - 1, "more process")}` : "";
  const wanted = view.get("process");

  return [
    pageHeader(
      leader ? leader.comm + others : "",
      chosen ? `pid ${chosen.pid}, ${profile.ending(chosen)}` : "",
      hasSeveral && processPicker(profile),
    ),
    el("p", { class: "command" }, visible(leader?.command.join(" ") ?? "")),
    wanted && wanted !== chosen?.key && warning(`Process ${wanted} is not in these figures.`),
    coverageBlock("Coverage", profile.summary),
  ];
}

/** @param {Profile} profile */
function chartSections({ shown, data }) {
  const [largest] = shown;
  const unfiltered = data.filtered ? "of all sites" : "";
  const remarks = [
    shown.length > 1 ? `of the largest, ${processName(largest)}` : unfiltered,
    largest.places.some(({ storage }) => storage === "shared") &&
      "shared mappings count only as resident",
  ];
  return el(
    "div",
    { class: "charts" },
    timelineSection(largest, remarks.filter(Boolean).join("; ")),
    sizesSection(shown, unfiltered),
  );
}

/** @param {Profile} profile */
function traceSections(profile) {
  const { shown } = profile;
  return [
    ...verdictCards(profile),
    findingsSection(profile),
    profile.hasSeveral && processesSection(profile),
    residentSection(shown),
    shown.length > 0 && chartSections(profile),
    reportFlame(profile),
    ...frameSummaries(shown),
    sitesSection(profile),
    olderSection(shown, false),
    partsSection(shown),
    ...annotationSections(shown),
  ];
}

/** @param {string[]} skipped */
function skippedSection(skipped) {
  const lines = skipped.map((line) => el("p", {}, visible(line)));
  return (
    lines.length > 0 && section("skipped", "Skipped", [faint(formatCount(lines.length))], ...lines)
  );
}

/** @param {Profile} profile */
function reportParts(profile) {
  const { shown, data } = profile;
  const sections = data.inspected
    ? [residentSection(shown), olderSection(shown, true), partsSection(shown)]
    : traceSections(profile);
  return [
    ...reportHeader(profile),
    el("div", { class: "body" }, ...sections, skippedSection(data.skipped)),
  ];
}

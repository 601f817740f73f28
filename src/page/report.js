// The report on one dump: its sections, in their order.

/** The last program of the process that was the first to start. @param {Process[]} processes */
function leadingProcess(processes) {
  const byStart = inOrderOfStart(processes);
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

/**
 * A section depends only on the figures, the chosen process, and the choices under its own id.
 * @param {Profile} profile
 * @param {string} id
 * @param {(profile: Profile) => Child} build
 */
function reportSection(profile, id, build) {
  return unlessSame(id, [profile.shown, profile.isStale, view.of(id)], () => build(profile));
}

/** @param {Profile} profile */
function traceSections(profile) {
  const { shown, summary, data } = profile;
  /** @param {string} id @param {(profile: Profile) => Child} build */
  const part = (id, build) => reportSection(profile, id, build);
  const cards = VERDICTS.filter(([name]) => name !== "undecided" || data.sampled).map(
    ([name, title]) => part(name, () => verdictCard(profile, name, title)),
  );
  const { beyond } = summary.verdicts;

  return [
    el("div", { class: "cards" }, ...cards),
    beyond.length > 0 && el("div", { id: "beyond" }, ...beyond.map(warning)),
    part("findings", findingsSection),
    profile.hasSeveral && part("processes", processesSection),
    part("resident", () => residentSection(shown)),
    shown.length > 0 &&
      el(
        "div",
        { class: "charts" },
        part("timeline", timelineSection),
        part("sizes", sizesSection),
      ),
    part("flame", reportFlame),
    ...frameSummaries(shown),
    part("sites", sitesSection),
    part("older", () => olderSection(shown, false)),
    part("parts", () => partsSection(shown)),
    part("pools", () => totalsSection(shown, "pools", "Pools")),
    part("scopes", () => totalsSection(shown, "scopes", "Scopes")),
    part("adaptations", () => adaptationsSection(shown)),
  ];
}

/** @param {Profile} profile */
function skippedSection({ data }) {
  const lines = data.skipped.map((line) => el("p", {}, visible(line)));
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
    el("div", { class: "body" }, ...sections, reportSection(profile, "skipped", skippedSection)),
  ];
}

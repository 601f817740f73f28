// Double frees and other bad ones, each with its stacks.

const LISTED_FINDINGS = 20;

/**
 * @param {Profile} profile
 * @param {Finding & {process: Process}} finding
 * @param {boolean} isFirst and so open until the reader closes it
 */
function findingEntry({ stacks }, finding, isFirst) {
  const { process, title, labels, count, address } = finding;
  const path = finding.stacks.flatMap(({ node }) => stacks.path(node));
  const key = keyOf(hashOf(`${process.key} ${address} ${labels} ${path}`));
  const name = `findings.open.${key}`;
  const isOpen = view.get(name) ? view.get(name) === "yes" : isFirst;
  const times = count > 1 ? `, ${formatCount(count)} times` : "";
  const summary = el(
    "summary",
    {},
    ...spaced(
      el("b", {}, visible(title)),
      labels && el("code", {}, visible(labels)),
      faint(`${address} in ${processName(process)}${times}`),
    ),
  );
  summary.onclick = (event) => {
    event.preventDefault();
    view.set({ [name]: isOpen ? "no" : "yes" });
  };

  const columns = () =>
    finding.stacks.map(({ label, node, blamed }) =>
      wholeStack(stacks.path(node), blamed, el("h3", {}, label)),
    );
  return el(
    "details",
    { id: `findings.${key}`, ...(isOpen && { open: "" }) },
    summary,
    isOpen && el("div", { class: "stacks" }, ...columns()),
  );
}

/** @param {Profile} profile */
function findingsSection(profile) {
  const findings = profile.shown.flatMap((process) =>
    process.findings.map((finding) => ({ ...finding, process })),
  );
  const limit = listLimit("findings.rows", LISTED_FINDINGS);

  if (!findings.length) return null;
  return section(
    "findings",
    "Findings",
    [faint(formatCount(findings.length))],
    ...findings.slice(0, limit).map((finding, i) => findingEntry(profile, finding, i === 0)),
    showMore("findings.rows", limit, findings.length),
  );
}

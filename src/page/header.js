// The top of a page, and its theme.

const prefersDark = matchMedia("(prefers-color-scheme: dark)");

function pageTheme() {
  const themes = [{ key: "light" }, { key: "dark" }];
  return view.pick("theme", themes, prefersDark.matches ? "dark" : "light").key;
}

/** @param {string} title @param {string} subtitle @param {Child} control */
function pageHeader(title, subtitle, control) {
  const other = pageTheme() === "dark" ? "light" : "dark";
  const isPreferred = (other === "dark") === prefersDark.matches;
  return el(
    "header",
    {},
    el("h1", {}, faint("memtrace "), visible(title)),
    faint(subtitle),
    spacer(),
    control,
    button("Light / dark", () => view.set({ theme: isPreferred ? "" : other })),
  );
}

/** @param {string} label @param {Coverage} facts */
function coverageBlock(label, { coverage, startedAt, warnings }) {
  const line = spaced(el("b", {}, `${label}:`), coverage, faint(visible(startedAt ?? "")));
  return el("div", { class: "coverage" }, el("p", {}, ...line), ...warnings.map(warning));
}

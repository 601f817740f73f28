// What both reports share, and the start.

/** @param {string} title @param {string} subtitle @param {Child} control */
function pageHeader(title, subtitle, control) {
  const theme = button("Light / dark", () => {
    setTheme(document.documentElement.dataset.theme !== "dark");
  });
  return el(
    "header",
    {},
    el("h1", {}, el("span", { class: "faint" }, "memtrace "), visible(title)),
    el("span", { class: "faint" }, subtitle),
    el("span", { class: "spacer" }),
    control,
    theme,
  );
}

/** @param {string} label @param {Coverage} facts */
function coverageBlock(label, { coverage, startedAt, warnings }) {
  return el(
    "div",
    { class: "coverage" },
    el(
      "p",
      {},
      el("b", {}, `${label}: `),
      coverage,
      el("span", { class: "faint" }, visible(startedAt ?? "")),
    ),
    ...warnings.map((warning) => el("p", { class: "warning" }, visible(warning))),
  );
}

/** @param {string} title */
function setTitle(title) {
  document.title = title ? `${visible(title)} – memtrace` : "memtrace";
}

/** @param {boolean} dark */
function setTheme(dark) {
  document.documentElement.dataset.theme = dark ? "dark" : "light";
  document.dispatchEvent(new Event("theme"));
}

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
prefersDark.addEventListener("change", () => setTheme(prefersDark.matches));
setTheme(prefersDark.matches);

document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target instanceof HTMLInputElement) return;
  event.preventDefault();
  document.querySelector("input")?.focus();
});

/** @type {ReportData | DiffData} */
const pageData = JSON.parse(document.getElementById("data")?.textContent ?? "");
const pageMain = document.body.appendChild(el("main"));
setTitle(pageData.title);
if (pageData.kind === "diff") fill(pageMain, {}, diffParts(pageData));
else if (pageData.live) new LiveReport(pageMain, pageData);
else fill(pageMain, {}, new DumpReport(pageData, 0).parts());

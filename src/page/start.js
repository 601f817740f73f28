// The start: reads the page's data, and draws it again whenever the view or the window changes.

const pageMain = document.body.appendChild(el("main"));

/** @param {ReportData | DiffData} data @returns {{parts(): Child[]}} */
function openPage(data) {
  if (data.kind === "diff") return new Diff(data);
  if (data.live) return new LiveReport(data, draw);
  const profile = new Profile(data);
  return { parts: () => reportParts(profile) };
}

const page = openPage(JSON.parse(document.getElementById("data")?.textContent ?? ""));
let drawnWidth = 0;

function draw() {
  document.documentElement.dataset.theme = pageTheme();
  drawnWidth = pageMain.clientWidth;
  patchPage(pageMain, page.parts());

  const title = pageMain.querySelector("h1")?.childNodes[1]?.textContent;
  document.title = title ? `${title} – memtrace` : "memtrace";
}

/** @param {KeyboardEvent} event */
function pressKey(event) {
  const box = event.target instanceof HTMLInputElement ? event.target : null;

  if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "/" && !box) {
    event.preventDefault();
    /** @type {HTMLElement | null} */ (
      document.querySelector("#flame input") ?? document.querySelector("input")
    )?.focus();
  } else if (event.key === "Escape" && box?.value) {
    box.value = "";
    box.dispatchEvent(new Event("input"));
  } else if (event.key === "Escape") {
    zoomOut();
  }
}

view.onChange = prefersDark.onchange = draw;
document.addEventListener("keydown", pressKey);
new ResizeObserver(() => {
  if (pageMain.clientWidth !== drawnWidth) requestAnimationFrame(draw);
}).observe(pageMain);
draw();

// After a reload or Back, the browser itself returns to where the reader was.
const [arrival] = /** @type {PerformanceNavigationTiming[]} */ (
  performance.getEntriesByType("navigation")
);
if (arrival?.type === "navigate") view.reveal();

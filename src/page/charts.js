// The timeline and the histogram of sizes.

const CHART = { height: 220, left: 66, right: 14, top: 22, bottom: 24 };
const SERIES = ["heap", "mapped", "resident"];

/** A step that divides `top` into two to five round parts. @param {number} top @param {boolean} bytes */
function roundStep(top, bytes) {
  const rough = Math.max(top / 4, 1);
  if (bytes) return 2 ** Math.ceil(Math.log2(rough));
  const power = 10 ** Math.floor(Math.log10(rough));
  return power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
}

/**
 * An empty chart with its value axis, and the function that places a value.
 * @param {number} width
 * @param {number} top
 * @param {boolean} bytes
 */
function chartFrame(width, top, bytes) {
  const step = roundStep(top, bytes);
  const ceiling = Math.max(Math.ceil(top / step), 1) * step;
  const floor = CHART.height - CHART.bottom;
  /** @param {number} value */
  const y = (value) => floor - (value / ceiling) * (floor - CHART.top);
  const picture = svg("svg", { width, height: CHART.height, "aria-hidden": "true" });
  for (let value = 0; value <= ceiling; value += step) {
    const label = bytes ? formatRoundSize(value) : formatCount(value);
    picture.append(
      svg("line", { class: "grid", x1: CHART.left, x2: width, y1: y(value), y2: y(value) }),
      svg("text", { x: CHART.left - 6, y: y(value) + 4, "text-anchor": "end" }, label),
    );
  }
  return { picture, y };
}

/**
 * A chart that the mouse and the arrow keys can read, one item at a time.
 * @param {string} label
 * @param {(width: number) => {picture: Element, xs: number[], first: number}} paint
 * @param {(index: number) => Child[]} describe
 */
function readableChart(label, paint, describe) {
  const chart = el("div", {
    class: "chart",
    tabindex: 0,
    role: "application",
    "aria-label": label,
  });
  const readout = el("p", { class: "readout", "aria-live": "polite" });
  const cursor = svg("line", { class: "cursor", y1: CHART.top, y2: CHART.height - CHART.bottom });
  /** @type {number[]} */
  let xs = [];
  let index = 0;

  /** @param {number} wanted */
  const point = (wanted) => {
    if (!xs.length) return readout.replaceChildren("Nothing was recorded.");
    index = Math.max(0, Math.min(xs.length - 1, wanted));
    fill(cursor, { x1: xs[index], x2: xs[index] }, []);
    readout.replaceChildren();
    fill(readout, {}, describe(index));
  };
  const draw = () => {
    const painted = paint(chart.clientWidth);
    xs = painted.xs;
    chart.replaceChildren(fill(painted.picture, {}, [cursor]));
    point(painted.first);
  };
  chart.addEventListener("mousemove", (event) => {
    const distances = xs.map((x) =>
      Math.abs(x - event.clientX + chart.getBoundingClientRect().left),
    );
    point(distances.indexOf(Math.min(...distances)));
  });
  chart.addEventListener("keydown", (event) => {
    const step = { ArrowLeft: -1, ArrowRight: 1, Home: -xs.length, End: xs.length }[event.key];
    if (step) point(index + step * (event.shiftKey ? 10 : 1));
    if (step) event.preventDefault();
  });
  keepDrawn(chart, draw);
  return { parts: [readout, chart], draw };
}

/** @param {ProcessData["timeline"]} points @param {number} width */
function paintTimeline(points, width) {
  const top = points.reduce((most, point) => Math.max(most, ...point.slice(1)), 0);
  const { picture, y } = chartFrame(width, top, true);
  const start = points[0]?.[0] ?? 0;
  const span = Math.max((points.at(-1)?.[0] ?? 0) - start, 1);
  const room = width - CHART.left - CHART.right;
  const xs = points.map(([time]) => CHART.left + ((time - start) / span) * room);
  if (!points.length) return { picture, xs, first: 0 };

  for (let tick = 0; tick <= 4; tick++) {
    const place = { x: CHART.left + (room * tick) / 4, y: CHART.height - 6 };
    const anchor = tick === 0 ? "start" : tick === 4 ? "end" : "middle";
    picture.append(
      svg("text", { ...place, "text-anchor": anchor }, formatTime(start + (span * tick) / 4)),
    );
  }
  for (const column of [3, 2, 1]) {
    const steps = points.map((point, i) => `H${xs[i].toFixed(1)}V${y(point[column]).toFixed(1)}`);
    const line = `M${xs[0]} ${y(0)}${steps.join("")}`;
    if (column === 1) picture.append(svg("path", { class: "area", d: `${line}V${y(0)}Z` }));
    picture.append(svg("path", { class: `line ${SERIES[column - 1]}`, d: line }));
  }

  const first = points.reduce((best, point, i) => (point[1] > points[best][1] ? i : best), 0);
  const [x, height] = [xs[first], y(points[first][1])];
  const anchor = x > width / 2 ? "end" : "start";
  picture.append(
    svg("circle", { class: "peak", cx: x, cy: height, r: 4 }),
    svg(
      "text",
      { class: "peak", x, y: height - 9, "text-anchor": anchor },
      `peak ${formatSize(points[first][1])}`,
    ),
  );
  return { picture, xs, first };
}

/** @param {ProcessData} process @param {string} remark */
function timelineSection(process, remark) {
  const { parts } = readableChart(
    "Memory over time. The arrow keys move through it.",
    (width) => paintTimeline(process.timeline, width),
    (index) => [
      el("b", {}, formatTime(process.timeline[index][0])),
      ...SERIES.map((name, i) => {
        const bytes = process.timeline[index][i + 1];
        const figure = name === "resident" && !bytes ? "unknown" : formatSize(bytes);
        return el(
          "span",
          {},
          el("i", { style: `background: var(--${name})` }),
          `${name} ${figure}`,
        );
      }),
    ],
  );
  return section("timeline", "Timeline", [el("span", { class: "faint" }, remark)], ...parts);
}

/** @param {number[]} values @param {boolean} bytes @param {number} width */
function paintHistogram(values, bytes, width) {
  const top = Math.max(0, ...values);
  const { picture, y } = chartFrame(width, top, bytes);
  const slot = (width - CHART.left - CHART.right) / Math.max(values.length, 1);
  const xs = values.map((_, i) => CHART.left + (i + 0.5) * slot);
  values.forEach((value, i) => {
    const height = value ? Math.max(y(0) - y(value), 1) : 0;
    picture.append(
      svg("rect", {
        class: "bar",
        x: xs[i] - slot * 0.4,
        width: slot * 0.8,
        y: y(0) - height,
        height,
      }),
    );
    if (i % Math.ceil(56 / slot) === 0)
      picture.append(
        svg(
          "text",
          { x: xs[i], y: CHART.height - 6, "text-anchor": "middle" },
          formatRoundSize(8 * 2 ** i),
        ),
      );
  });
  return { picture, xs, first: values.indexOf(top) };
}

/** @param {ProcessData[]} processes @param {string} remark */
function sizesSection(processes, remark) {
  /** @type {(keyof SizeClass)[]} */
  const keys = ["count", "allocated", "blocks", "live"];
  /** @type {SizeClass[]} */
  const classes = [];
  for (const process of processes)
    process.sizes.forEach((sizes, i) => {
      classes[i] ??= { count: 0, allocated: 0, blocks: 0, live: 0 };
      for (const each of keys) classes[i][each] += sizes[each];
    });

  let key = keys[0];
  const { parts, draw } = readableChart(
    "Blocks by size. The arrow keys move through them.",
    (width) =>
      paintHistogram(
        classes.map((each) => each[key]),
        key === "live" || key === "allocated",
        width,
      ),
    (i) => [
      el(
        "b",
        {},
        `${i ? `over ${formatRoundSize(4 * 2 ** i)}, ` : ""}up to ${formatRoundSize(8 * 2 ** i)}`,
      ),
      `${formatCount(classes[i].count)} allocated, ${formatCount(classes[i].blocks)} live (${formatSize(classes[i].live)})`,
    ],
  );
  const heights = choice("Height", ["Count", "Bytes", "Live blocks", "Live bytes"], 0, (index) => {
    key = keys[index];
    draw();
  });
  return section(
    "sizes",
    "Block sizes",
    [heights, el("span", { class: "faint" }, remark)],
    ...parts,
  );
}

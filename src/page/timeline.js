// The traced heap, the mappings and resident memory of one process over time.

const SERIES = ["heap", "mapped", "resident"];

/** Undefined if it is unknown. @param {ProcessData} process @param {number} index @param {number} series */
function timelineValue({ timeline, heap }, index, series) {
  const bytes = timeline[index][series + 1];
  const isUnknown = SERIES[series] === "resident" ? !bytes : SERIES[series] === "heap" && !heap;
  return isUnknown ? undefined : bytes;
}

/** The higher one first. @param {ProcessData} process */
function peaksOf({ heap, mapped }) {
  const peaks = [
    { name: "heap", peak: 0, peakTime: 0, ...heap },
    { name: "mapped", ...mapped },
  ];
  return peaks.filter(({ peak }) => peak).sort((a, b) => b.peak - a.peak);
}

/** @param {ProcessData} process @param {number} width */
function paintTimeline(process, width) {
  const points = process.timeline;
  const peaks = points.length ? peaksOf(process) : [];
  const top = points.reduce((most, point) => Math.max(most, ...point.slice(1)), 0);
  const { picture, y } = chartFrame(width, Math.max(top, peaks[0]?.peak ?? 0), true);
  const x = timeAxis(picture, width, process, points.at(-1)?.[0] ?? 0);

  for (const series of [2, 1, 0]) {
    // The line has a gap where the value is unknown.
    const steps = points.map(([time], i) => {
      const [value, across] = [timelineValue(process, i, series), x(time).toFixed(1)];
      if (value === undefined) return "";
      const goesOn = i > 0 && timelineValue(process, i - 1, series) !== undefined;
      return `${goesOn ? `H${across}V` : `M${across} `}${y(value).toFixed(1)}`;
    });
    const line = steps.join("");
    if (line && series === 0)
      picture.append(svg("path", { class: "area", d: `${line}V${y(0)}H${x(points[0][0])}Z` }));
    if (line) picture.append(svg("path", { class: `line ${SERIES[series]}`, d: line }));
  }

  let lastLabel = Infinity;
  for (const { name, peak, peakTime } of peaks.reverse()) {
    const across = Math.min(x(peakTime), width - CHART.right);
    const anchor = across > width / 2 ? "end" : "start";
    lastLabel = Math.min(y(peak) - 8, lastLabel - 13);
    picture.append(
      svg("circle", { style: `fill: var(--${name})`, cx: across, cy: y(peak), r: 4 }),
      svg(
        "text",
        { class: "peak", x: across, y: lastLabel, "text-anchor": anchor },
        `${name} peak ${formatSize(peak)}`,
      ),
    );
  }
  return { picture, x };
}

/** @param {Profile} profile */
function timelineSection({ shown, data }) {
  const [process] = shown;
  const remarks = [
    shown.length > 1 && `of the largest, ${processName(process)}`,
    data.filtered && "of all sites",
    process.places.some(({ storage }) => storage === "shared") &&
      "shared mappings count only as resident",
  ];
  const times = process.timeline.map(([time]) => time);
  const chart = widget(Chart, {
    label: "Memory over time",
    positions: times,
    first: nearest(times, peaksOf(process)[0]?.peakTime ?? 0),
    paint: (width) => paintTimeline(process, width),
    describe: (index) => [
      el("b", {}, formatTime(Math.max(times[index] - process.start, 0))),
      ...SERIES.map((name, i) => reading(`--${name}`, name, timelineValue(process, index, i))),
    ],
    empty: "Nothing was recorded.",
  });
  return section("timeline", "Timeline", [faint(remarks.filter(Boolean).join("; "))], chart);
}

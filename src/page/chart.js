// What the charts share: their axes, and reading them with the mouse or the arrow keys.

const CHART = { height: 220, left: 62, right: 14, top: 32, bottom: 24 };
/** The steps of a time axis, in seconds. */
const TIME_STEPS = [
  0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300, 600, 1800,
];
const AXIS_LABEL_WIDTH = 76;
const BRIEF_COUNTS = new Intl.NumberFormat("en-US", { notation: "compact" });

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
    const label = bytes ? formatRoundSize(value) : BRIEF_COUNTS.format(value);
    picture.append(
      svg("line", { class: "grid", x1: CHART.left, x2: width, y1: y(value), y2: y(value) }),
      svg("text", { x: CHART.left - 6, y: y(value) + 4, "text-anchor": "end" }, label),
    );
  }
  return { picture, y };
}

/** A label below the chart, which never sticks out. @param {string} text @param {number} x @param {number} width */
function axisLabel(text, x, width) {
  const anchor = x > width - 24 ? "end" : "middle";
  return svg("text", { x, y: CHART.height - 6, "text-anchor": anchor }, text);
}

/**
 * Labels a chart with as many round times as fit, and returns the function that places a time.
 * @param {Element} picture
 * @param {number} width
 * @param {ProcessData} process whose start is time 0
 * @param {number} end
 */
function timeAxis(picture, width, { start }, end) {
  const room = Math.max(width - CHART.left - CHART.right, 1);
  const span = Math.max(end - start, 1);
  const least = (span * AXIS_LABEL_WIDTH) / room / 1e9;
  const step = 1e9 * (TIME_STEPS.find((each) => each >= least) ?? 3600 * Math.ceil(least / 3600));
  /** @param {number} time */
  const x = (time) => CHART.left + (Math.max(time - start, 0) / span) * room;

  for (let time = 0; time <= span; time += step) {
    const text = time ? formatTime(time).replace(".0 ", " ") : "0";
    picture.append(axisLabel(text, x(start + time), width));
  }
  return x;
}

/**
 * @typedef {object} ChartSpec
 * @property {string} label
 * @property {number[]} positions of its items, in rising order; they hold from one update to the next
 * @property {number} first the item to describe until the reader points to another
 * @property {(width: number) => {picture: Element, x: (position: number) => number}} paint
 * @property {(index: number) => Child[]} describe
 * @property {string} empty what to say if there are no items
 */

/** A chart that the mouse and the arrow keys can read, one item at a time. */
class Chart {
  /** @param {HTMLElement} element */
  constructor(element) {
    this.spec = /** @type {ChartSpec} */ ({});
    /** @type {number[]} */
    this.xs = [];
    /** Of the item that the reader has pointed to. @type {number | null} */
    this.position = null;
    this.readout = el("p", { class: "readout" });
    this.cursor = svg("line", { class: "cursor", y1: CHART.top, y2: CHART.height - CHART.bottom });
    this.chart = el("div", { class: "chart", tabindex: 0, role: "application" });
    element.append(this.readout, this.chart);
    announceWhileFocused(this.chart, this.readout);

    this.chart.onmousemove = ({ clientX }) =>
      this.point(nearest(this.xs, clientX - this.chart.getBoundingClientRect().left));
    this.chart.onmouseleave = () => document.activeElement === this.chart || this.point(null);
    this.chart.onkeydown = (event) => {
      const all = this.xs.length;
      const step = { ArrowLeft: -1, ArrowRight: 1, Home: -all, End: all }[event.key];
      if (!step || event.altKey) return;
      this.point(Math.max(0, Math.min(all - 1, this.index + step * (event.shiftKey ? 10 : 1))));
      event.preventDefault();
    };
  }

  get index() {
    return this.position === null ? this.spec.first : nearest(this.spec.positions, this.position);
  }

  /** @param {ChartSpec} spec */
  show(spec) {
    const width = this.chart.clientWidth;
    memo(this, "picture", [spec, width], () => this.draw(spec, width));
  }

  /** @param {ChartSpec} spec @param {number} width */
  draw(spec, width) {
    const { picture, x } = spec.paint(width);
    this.spec = spec;
    this.xs = spec.positions.map(x);
    this.chart.setAttribute("aria-label", `${spec.label}. The arrow keys move through it.`);
    this.chart.replaceChildren(fill(picture, {}, [this.xs.length > 0 && this.cursor]));
    this.describe();
  }

  /** @param {number | null} index */
  point(index) {
    this.position = index === null ? null : (this.spec.positions[index] ?? null);
    this.describe();
  }

  describe() {
    const { index, xs, spec } = this;
    if (xs.length) fill(this.cursor, { x1: xs[index], x2: xs[index] }, []);
    patchChildren(this.readout, xs.length ? spec.describe(index) : [spec.empty]);
  }
}

/** The index of the last value that is closest. @param {number[]} values @param {number} wanted */
function nearest(values, wanted) {
  /** @param {number} i */
  const distance = (i) => Math.abs(values[i] - wanted);
  return values.reduce((best, _, i) => (distance(i) <= distance(best) ? i : best), 0);
}

/** An entry of a readout. @param {string} variable its colour @param {string} name @param {number | undefined} bytes */
function reading(variable, name, bytes) {
  const figure = bytes === undefined ? "unknown" : formatSize(bytes);
  return el("span", {}, swatch(variable), `${name} ${figure}`);
}

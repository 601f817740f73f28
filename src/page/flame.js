// The flame graph, with callers above callees. A canvas, since only what is a pixel wide is drawn.

const ROW = 20;
const MAX_ROWS = 800;

/**
 * @typedef {object} FlameView
 * @property {string} label
 * @property {() => Float64Array} sums
 * @property {(value: number) => string} format
 * @property {string} empty what to say if nothing has weight
 */

/**
 * @typedef {object} FlameStyle
 * @property {(node: number) => [string, number]} colour a CSS variable, and its opacity
 * @property {(node: number) => string} [remark]
 * @property {[string, string][]} legend variables and their meanings
 */

/** @typedef {{node: number, x: number, width: number, depth: number}} Box */

class Flame {
  /** @param {CallTree} tree @param {FlameView[]} views @param {number} first @param {FlameStyle} style */
  constructor(tree, views, first, style) {
    this.tree = tree;
    this.views = views;
    this.style = style;
    this.view = views[first];
    this.sums = this.view.sums();
    this.zoomed = 0;
    this.cursor = 0;
    this.query = "";
    /** @type {boolean[]} */
    this.marked = [];
    /** @type {Box[]} */
    this.boxes = [];

    this.canvas = el("canvas", {
      tabindex: 0,
      role: "application",
      "aria-label": "Flame graph. Arrow keys move, Enter zooms in, Escape zooms out.",
    });
    this.frame = el("div", { class: "flame" }, this.canvas);
    this.readout = el("p", { class: "readout", "aria-live": "polite" });
    this.matches = el("span", { class: "faint matches" });
    this.search = searchBox("Search functions  /", (text) => this.mark(text));
    this.reset = button("Reset zoom", () => this.zoom(0));
    const labels = views.map((view) => view.label);
    const weights = choice("Width", labels, first, (index) => this.show(views[index]));
    const legend = style.legend.map(([variable, meaning]) =>
      el("span", {}, el("i", { style: `background: var(${variable})` }), meaning),
    );
    const keys = el("span", {}, "Click or Enter zooms in · Esc zooms out · arrow keys move");
    this.element = section(
      "flame",
      "Flame graph",
      [weights, el("span", { class: "spacer" }), this.matches, this.search, this.reset],
      this.readout,
      this.frame,
      el("p", { class: "legend" }, ...legend, el("span", { class: "spacer" }), keys),
    );
    this.listen();
    keepDrawn(this.frame, () => this.draw());
  }

  listen() {
    this.canvas.addEventListener("mousemove", (event) =>
      this.describe(this.nodeAt(event) ?? this.cursor),
    );
    this.canvas.addEventListener("mouseleave", () => this.describe(this.cursor));
    this.canvas.addEventListener("click", (event) => this.zoom(this.nodeAt(event) ?? this.zoomed));
    this.canvas.addEventListener("focus", () => this.draw());
    this.canvas.addEventListener("blur", () => this.draw());
    this.canvas.addEventListener("keydown", (event) => {
      if (this.press(event.key)) event.preventDefault();
    });
  }

  /** @param {MouseEvent} event */
  nodeAt({ offsetX, offsetY }) {
    const depth = Math.floor(offsetY / ROW);
    return this.boxes.find((b) => b.depth === depth && b.x <= offsetX && offsetX < b.x + b.width)
      ?.node;
  }

  /** Returns whether the key is one of the graph's. @param {string} key */
  press(key) {
    const parent = this.tree.parents[this.cursor];
    const siblings = this.cursor ? this.tree.children(parent, this.sums) : [0];
    const place = siblings.indexOf(this.cursor);
    /** @type {Record<string, number | undefined>} */
    const moves = {
      ArrowUp: parent,
      ArrowDown: this.tree.children(this.cursor, this.sums)[0],
      ArrowLeft: siblings[place - 1],
      ArrowRight: siblings[place + 1],
    };
    if (key === "Enter" || key === " ") this.zoom(this.cursor);
    else if (key === "Escape" || key === "Home") this.zoom(0);
    else if (Object.hasOwn(moves, key)) this.move(moves[key] ?? this.cursor);
    else return false;
    return true;
  }

  /** A node that is too thin or outside the zoom is zoomed to. @param {number} node */
  move(node) {
    this.cursor = node;
    if (!this.boxes.some((box) => box.node === node)) this.zoomed = node;
    this.draw();
    const top = (this.boxes.find((box) => box.node === node)?.depth ?? 0) * ROW;
    const lowest = top + ROW - this.frame.clientHeight;
    this.frame.scrollTop = Math.max(lowest, Math.min(this.frame.scrollTop, top));
  }

  /** @param {number} node */
  zoom(node) {
    this.zoomed = node;
    this.layOut();
    this.move(node);
  }

  /** @param {FlameView} view */
  show(view) {
    this.view = view;
    this.sums = view.sums();
    while (this.zoomed && !this.sums[this.zoomed]) this.zoomed = this.tree.parents[this.zoomed];
    this.cursor = this.zoomed;
    this.mark(this.query);
  }

  /** @param {string} query */
  mark(query) {
    this.query = query;
    this.marked = query ? this.tree.names.map((name) => name.toLowerCase().includes(query)) : [];
    const weight = query ? this.tree.markedWeight(this.marked, this.sums) : 0;
    const share = formatShare(weight, this.sums[0]);
    this.matches.textContent = query && `matches hold ${this.view.format(weight)} (${share})`;
    this.draw();
  }

  /** @param {number} node */
  describe(node) {
    const weight = this.sums[node];
    const figures = `${this.view.format(weight)} (${formatShare(weight, this.sums[0])})`;
    this.readout.dataset.weight = String(weight);
    if (!this.sums[0]) this.readout.replaceChildren(this.view.empty);
    else
      this.readout.replaceChildren(
        el("b", {}, figures),
        el("code", {}, this.tree.name(node)),
        this.style.remark?.(node) ?? "",
      );
  }

  layOut() {
    const width = this.frame.clientWidth;
    const callers = [];
    for (let node = this.zoomed; node; node = this.tree.parents[node])
      callers.unshift(this.tree.parents[node]);
    this.boxes = callers.map((node, depth) => ({ node, x: 0, width, depth }));
    if (this.sums[0]) this.boxes.push({ node: this.zoomed, x: 0, width, depth: callers.length });

    const scale = width / this.sums[this.zoomed];
    for (let i = callers.length; i < this.boxes.length; i++) {
      let { x } = this.boxes[i];
      const depth = this.boxes[i].depth + 1;
      for (const node of depth < MAX_ROWS
        ? this.tree.children(this.boxes[i].node, this.sums)
        : []) {
        if (this.sums[node] * scale < 0.5) break;
        this.boxes.push({ node, x, width: this.sums[node] * scale, depth });
        x += this.sums[node] * scale;
      }
    }
  }

  draw() {
    this.layOut();
    this.describe(this.cursor);
    this.reset.disabled = !this.zoomed;

    const height = ((this.boxes.at(-1)?.depth ?? 0) + 1) * ROW;
    const ratio = Math.min(devicePixelRatio, 2);
    this.canvas.style.height = `${height}px`;
    this.canvas.width = this.frame.clientWidth * ratio;
    this.canvas.height = height * ratio;
    const pen = this.canvas.getContext("2d");
    if (!pen) return;

    const styles = getComputedStyle(this.canvas);
    /** @type {Record<string, string>} */
    const known = {};
    /** @param {string} variable */
    const colour = (variable) => (known[variable] ??= styles.getPropertyValue(variable));
    pen.scale(ratio, ratio);
    pen.font = `12px ${colour("--mono")}`;
    pen.textBaseline = "middle";
    const letter = pen.measureText("m").width;
    for (const box of this.boxes) this.drawBox(pen, box, colour, letter);
  }

  /**
   * @param {CanvasRenderingContext2D} pen
   * @param {Box} box
   * @param {(variable: string) => string} colour
   * @param {number} letter its width
   */
  drawBox(pen, { node, x, width, depth }, colour, letter) {
    const y = depth * ROW;
    const [variable, opacity] = this.marked[this.tree.labels[node]]
      ? ["--match", 1]
      : this.style.colour(node);
    const drawn = width > 3 ? width - 1 : width;
    pen.fillStyle = colour("--runtime");
    if (opacity < 1) pen.fillRect(x, y, drawn, ROW - 1);
    pen.globalAlpha = opacity;
    pen.fillStyle = colour(variable);
    pen.fillRect(x, y, drawn, ROW - 1);
    pen.globalAlpha = 1;
    pen.fillStyle = pen.strokeStyle = colour("--text");

    const room = Math.floor((width - 8) / letter);
    const whole = this.tree.name(node);
    const name = whole.length > room ? whole.replace(/^.*::/, "") : whole;
    if (room >= 3)
      pen.fillText(name.length > room ? name.slice(0, room - 1) + "…" : name, x + 4, y + ROW / 2);
    if (node === this.cursor && document.activeElement === this.canvas) {
      pen.lineWidth = 2;
      pen.strokeRect(x + 1, y + 1, Math.max(drawn - 2, 1), ROW - 3);
    }
  }
}

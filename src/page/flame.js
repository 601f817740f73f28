// The flame graph, with callers above callees. A canvas, since only what is a pixel wide is drawn.

const ROW = 20;
const MAX_ROWS = 800;

/**
 * Lists the stacks of a graph. `isFound` says that the search has found the stack's process.
 * @typedef {(add: (node: number, weight: number, isFound?: boolean) => void) => void} FlameStacks
 */

/**
 * @typedef {object} FlameSpec
 * @property {Stacks} stacks
 * @property {unknown[]} inputs that the weights depend on
 * @property {FlameStacks} list
 * @property {(value: number) => string} format
 * @property {string} empty what to say if nothing has weight
 * @property {(node: number) => [string, number]} colour a CSS variable, and its opacity
 * @property {(node: number) => string} [remark]
 */

/** @typedef {FlameSpec & {sums: Float64Array, found?: Float64Array, zoomed: number}} FlameState */
/** @typedef {{node: number, x: number, width: number, depth: number}} Box */

/**
 * The weight of the stacks that a search finds, and how much of each node to mark.
 * @param {FlameSpec} spec
 * @param {Float64Array} sums
 * @param {string} query
 */
function searchFlame({ stacks, list }, sums, query) {
  const { frames, nodes } = stacks.search(query, "flame");
  const tree = stacks.tree();
  let [weight, hasProcess] = [0, false];
  list((node, own, isFound) => {
    hasProcess ||= Boolean(isFound);
    if (isFound || nodes[node]) weight += own;
  });

  const found = hasProcess
    ? tree.sum((add) => list((node, own, isFound) => isFound && add(node, own)))
    : new Float64Array(tree.count);
  for (let node = 1; weight && node < nodes.length; node++)
    if (frames[stacks.nodeFrames[node]]) found[tree.merged[node]] = sums[tree.merged[node]];
  return { weight, found };
}

/**
 * @param {FlameSpec} spec
 * @param {{controls: Child[], remarks: Child[], legend: [string, string][]}} around
 */
function flameSection(spec, { controls, remarks, legend }) {
  const tree = spec.stacks.tree();
  const sums = memo(tree, "sums", spec.inputs, () => tree.sum(spec.list));
  const query = view.query("flame.search");
  const hits = query && memo(tree, "hits", [sums, query], () => searchFlame(spec, sums, query));
  const zoomed = tree.find(view.get("flame.zoom"), sums);
  const matches =
    hits &&
    (hits.weight
      ? `matches hold ${spec.format(hits.weight)} (${formatShare(hits.weight, sums[0])})`
      : "nothing matches");

  return section(
    "flame",
    "Flame graph",
    [
      ...controls,
      spacer(),
      el("span", { class: "faint matches", role: "status" }, matches),
      searchBox("flame.search", "Search: function, file, pid  /"),
      button("Reset zoom", zoomOut, zoomed ? {} : { disabled: "" }),
    ],
    el("div", { class: "remarks" }, ...remarks),
    widget(Flame, { ...spec, sums, zoomed, found: hits ? hits.found : undefined }),
    el(
      "p",
      { class: "legend" },
      ...legend.map(([variable, meaning]) => el("span", {}, swatch(variable), meaning)),
      spacer(),
      el("span", {}, "Click or Enter zooms in · Esc zooms out · arrow keys move"),
    ),
  );
}

function zoomOut() {
  view.jump({ "flame.zoom": "" });
}

class Flame {
  /** @param {HTMLElement} element */
  constructor(element) {
    this.state = /** @type {FlameState} */ ({});
    /** @type {Box[]} */
    this.boxes = [];
    /** The node that the keys have moved to, and its key, which finds it again in new figures. */
    this.cursor = { node: 0, key: "" };
    this.zoomKey = "";
    /** @type {MouseEvent | null} */
    this.pointer = null;

    this.readout = el("p", { class: "readout" });
    this.canvas = el("canvas", {
      tabindex: 0,
      role: "application",
      "aria-label": "Flame graph. Arrow keys move, Enter zooms in, Escape zooms out.",
    });
    this.frame = el("div", { class: "flame" }, this.canvas);
    element.append(this.readout, this.frame);
    announceWhileFocused(this.canvas, this.readout);
    this.listen();
  }

  get tree() {
    return this.state.stacks.tree();
  }

  listen() {
    const { canvas } = this;
    canvas.onmousemove = canvas.onmouseleave = (event) => {
      this.pointer = event.type === "mousemove" ? event : null;
      this.describe();
    };
    canvas.onclick = (event) => {
      const node = this.nodeAt(event);
      this.pointer = null;
      if (node !== undefined) this.zoom(node);
    };
    canvas.onfocus = canvas.onblur = () => this.paint();
    canvas.onkeydown = (event) => {
      if (!event.altKey && this.press(event.key)) event.preventDefault();
    };
  }

  /** @param {FlameState} state */
  show(state) {
    const { sums, found, zoomed } = state;
    const zoomKey = view.get("flame.zoom");

    this.state = state;
    if (zoomKey !== this.zoomKey) this.cursor.key = this.zoomKey = zoomKey;
    this.cursor.node = this.tree.find(this.cursor.key, sums);
    const inputs = [sums, found, zoomed, this.frame.clientWidth, pageTheme(), this.cursor.node];
    memo(this, "picture", inputs, () => this.draw());
    this.describe();
  }

  /** @param {MouseEvent} event */
  nodeAt({ clientX, clientY }) {
    const { left, top } = this.canvas.getBoundingClientRect();
    const [x, depth] = [clientX - left, Math.floor((clientY - top) / ROW)];
    return this.boxes.find((box) => box.depth === depth && box.x <= x && x < box.x + box.width)
      ?.node;
  }

  /** Returns whether the key is one of the graph's. @param {string} key */
  press(key) {
    const { tree, state } = this;
    const { node } = this.cursor;
    const siblings = node ? tree.children(tree.parents[node], state.sums) : [0];
    const place = siblings.indexOf(node);
    /** @type {Record<string, number | undefined>} */
    const moves = {
      ArrowUp: tree.parents[node],
      ArrowDown: tree.children(node, state.sums)[0],
      ArrowLeft: siblings[place - 1],
      ArrowRight: siblings[place + 1],
    };
    this.pointer = null;
    if (key === "Enter" || key === " ") this.zoom(node);
    else if (key === "Escape" || key === "Home") this.zoom(0);
    else if (Object.hasOwn(moves, key)) this.move(moves[key] ?? node);
    else return false;
    return true;
  }

  /** A node that is too thin or outside the zoom is zoomed to. @param {number} node */
  move(node) {
    this.cursor = { node, key: this.tree.key(node) };
    if (this.boxes.some((box) => box.node === node)) this.paint();
    else view.set({ "flame.zoom": this.cursor.key });
    this.describe();
    this.scrollToCursor();
  }

  /** @param {number} node */
  zoom(node) {
    this.cursor = { node, key: this.tree.key(node) };
    view.jump({ "flame.zoom": this.cursor.key });
    this.scrollToCursor();
  }

  scrollToCursor() {
    const top = (this.boxes.find((box) => box.node === this.cursor.node)?.depth ?? 0) * ROW;
    const lowest = top + ROW - this.frame.clientHeight;
    this.frame.scrollTop = Math.max(lowest, Math.min(this.frame.scrollTop, top));
  }

  describe() {
    const { sums, format, empty, remark } = this.state;
    const node = (this.pointer && this.nodeAt(this.pointer)) ?? this.cursor.node;
    const figures = `${format(sums[node])} (${formatShare(sums[node], sums[0])})`;
    const name = el("code", {}, visible(this.tree.frame(node)[0]));

    this.readout.dataset.weight = String(sums[node]);
    patchChildren(this.readout, sums[0] ? [el("b", {}, figures), name, remark?.(node)] : [empty]);
  }

  layOut() {
    const { tree } = this;
    const { sums, zoomed } = this.state;
    const width = this.frame.clientWidth;
    const callers = [];
    for (let node = zoomed; node; node = tree.parents[node]) callers.unshift(tree.parents[node]);
    this.boxes = callers.map((node, depth) => ({ node, x: 0, width, depth }));
    if (sums[0]) this.boxes.push({ node: zoomed, x: 0, width, depth: callers.length });

    const scale = width / sums[zoomed];
    for (let i = callers.length; i < this.boxes.length; i++) {
      let { x } = this.boxes[i];
      const depth = this.boxes[i].depth + 1;
      for (const node of depth < MAX_ROWS ? tree.children(this.boxes[i].node, sums) : []) {
        if (sums[node] * scale < 0.5) break;
        this.boxes.push({ node, x, width: sums[node] * scale, depth });
        x += sums[node] * scale;
      }
    }
  }

  draw() {
    this.layOut();
    this.canvas.style.height = `${((this.boxes.at(-1)?.depth ?? 0) + 1) * ROW}px`;
    this.paint();
  }

  /** The keys can move many times for each frame of the screen, so painting waits for that. */
  paint() {
    cancelAnimationFrame(this.painting ?? 0);
    this.painting = requestAnimationFrame(() =>
      paintFlame(
        this.canvas,
        this.boxes,
        this.state,
        document.activeElement === this.canvas ? this.cursor.node : -1,
      ),
    );
  }
}

/**
 * @param {HTMLCanvasElement} canvas
 * @param {Box[]} boxes
 * @param {FlameState} state
 * @param {number} outlined a node
 */
function paintFlame(canvas, boxes, { stacks, sums, found, colour }, outlined) {
  const ratio = Math.min(devicePixelRatio, 2);
  canvas.width = canvas.clientWidth * ratio;
  canvas.height = canvas.clientHeight * ratio;
  const pen = canvas.getContext("2d");
  if (!pen) return;

  const styles = getComputedStyle(canvas);
  /** @type {Record<string, string>} */
  const known = {};
  /** @param {string} variable */
  const style = (variable) => (known[variable] ??= styles.getPropertyValue(variable));
  /** @param {string} variable @param {number} x @param {number} y @param {number} width */
  const bar = (variable, x, y, width, opacity = 1) => {
    pen.globalAlpha = opacity;
    pen.fillStyle = style(variable);
    pen.fillRect(x, y, width, ROW - 1);
    pen.globalAlpha = 1;
  };
  pen.scale(ratio, ratio);
  pen.font = `12px ${style("--mono")}`;
  pen.textBaseline = "middle";
  pen.strokeStyle = style("--text");
  pen.lineWidth = 2;

  const tree = stacks.tree();
  const letter = pen.measureText("m").width;
  for (const { node, x, width, depth } of boxes) {
    const [y, drawn] = [depth * ROW, width > 3 ? width - 1 : width];
    const [variable, opacity] = colour(node);
    const room = Math.floor((width - 8) / letter);

    if (opacity < 1) bar("--runtime", x, y, drawn);
    bar(variable, x, y, drawn, opacity);
    if (found?.[node]) bar("--match", x, y, (drawn * found[node]) / sums[node]);
    if (room >= 3) {
      pen.fillStyle = style("--text");
      pen.fillText(shortened(visible(tree.frame(node)[0]), room), x + 4, y + ROW / 2);
    }
    if (node === outlined) pen.strokeRect(x + 1, y + 1, Math.max(drawn - 2, 1), ROW - 3);
  }
}

/** A name loses its scopes first, and then its end. @param {string} whole @param {number} room */
function shortened(whole, room) {
  const name = whole.length > room ? whole.replace(/^.*::/, "") : whole;
  return name.length > room ? name.slice(0, room - 1) + "…" : name;
}

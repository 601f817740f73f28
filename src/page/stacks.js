// The stacks of the page's data: their frames, their keys, and which of them a search finds.

class Stacks {
  /** @param {Nodes} nodes */
  constructor({ frames, nodeFrames, nodeSteps }) {
    this.frames = frames;
    this.nodeFrames = nodeFrames;
    this.nodeSteps = nodeSteps;
  }

  /** The frames of the stack that ends in this node, innermost first. @param {number} node */
  path(node) {
    const path = [];
    for (; node; node -= this.nodeSteps[node]) path.push(this.frames[this.nodeFrames[node]]);
    return path;
  }

  /** @param {number} frame */
  frameHash(frame) {
    const known = memo(this, "frame hashes", [], () => new Int32Array(this.frames.length));
    return (known[frame] ||= hashOf(`${this.frames[frame][0]} ${this.frames[frame][1]}`));
  }

  /** For each node, a hash of the names and places on the way to it. */
  hashes() {
    return memo(this, "hashes", [], () => {
      const hashes = new Int32Array(this.nodeSteps.length);
      const ofFrames = Int32Array.from(this.frames, (_, frame) => this.frameHash(frame));
      for (let node = 1; node < hashes.length; node++)
        hashes[node] = mix(hashes[node - this.nodeSteps[node]], ofFrames[this.nodeFrames[node]]);
      return hashes;
    });
  }

  /**
   * Which frames have the query in their function or their place, and which nodes lie at or below
   * such a frame.
   * @param {string} query
   * @param {string} box in which it was typed
   */
  search(query, box) {
    return memo(this, `search ${box}`, [query], () => {
      const texts = memo(this, "texts", [], () =>
        this.frames.map(([name, place]) => `${name} ${place}`.toLowerCase()),
      );
      const frames = texts.map((text) => text.includes(query));
      const nodes = new Uint8Array(this.nodeSteps.length);
      for (let node = 1; node < nodes.length; node++)
        nodes[node] = nodes[node - this.nodeSteps[node]] || +frames[this.nodeFrames[node]];
      return { frames, nodes };
    });
  }

  /** The stacks merged by function, for a flame graph. */
  tree() {
    return memo(this, "tree", [], () => new CallTree(this));
  }
}

/** Selects the stack beside a button, and copies it. @param {MouseEvent} event */
function copyStack({ currentTarget }) {
  const pressed = /** @type {HTMLElement} */ (currentTarget);
  const stack = pressed.closest(".whole-stack")?.querySelector(".stack");
  if (!stack) return;
  getSelection()?.selectAllChildren(stack);
  // The clipboard's own interface is missing where the page is served without TLS.
  if (document.execCommand("copy")) pressed.textContent = "Copied";
}

/**
 * A stack in full, with a line for each frame.
 * @param {Frame[]} path
 * @param {number} blamed
 * @param {...Child} heading
 */
function wholeStack(path, blamed, ...heading) {
  const lines = path.map(([name, place, owner, isPython], depth) => {
    const weight = depth === blamed ? "blamed" : owner < 2 ? "faint" : "";
    return el(
      "div",
      { class: `${weight} ${isPython ? "python" : ""}`, role: "listitem" },
      ...spaced(...nameAndPlace(name, place)),
    );
  });
  return el(
    "div",
    { class: "whole-stack" },
    el("div", { class: "heading" }, ...heading, spacer(), button("Copy", copyStack)),
    el("div", { class: "stack", role: "list" }, ...lines),
  );
}

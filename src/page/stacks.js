// The stacks of the page's data: their frames, their keys, and which of them a search finds.

class Stacks {
  /** @param {Nodes} nodes */
  constructor({ frames, nodeFrames, nodeSteps }) {
    this.frames = frames;
    this.nodeFrames = nodeFrames;
    this.nodeSteps = nodeSteps;
    /** 0 until it is needed. */
    this.frameHashes = new Int32Array(frames.length);
  }

  /** The frames of the stack that ends in this node, innermost first. @param {number} node */
  path(node) {
    const path = [];
    for (; node; node -= this.nodeSteps[node]) path.push(this.frames[this.nodeFrames[node]]);
    return path;
  }

  /** @param {number} frame */
  frameHash(frame) {
    const { frames, frameHashes } = this;
    return (frameHashes[frame] ||= hashOf(`${frames[frame][0]} ${frames[frame][1]}`));
  }

  /** Of the names and places of the stack that ends in this node. @param {number} node */
  hash(node) {
    const { nodeSteps, nodeFrames } = this;
    let hash = 0;
    for (; node; node -= nodeSteps[node]) hash = mix(hash, this.frameHash(nodeFrames[node]));
    return hash;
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
      const { nodeSteps, nodeFrames } = this;
      const frames = new Uint8Array(texts.length);
      const nodes = new Uint8Array(nodeSteps.length);
      texts.forEach((text, frame) => (frames[frame] = +text.includes(query)));
      for (let node = 1; node < nodes.length; node++)
        nodes[node] = nodes[node - nodeSteps[node]] | frames[nodeFrames[node]];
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

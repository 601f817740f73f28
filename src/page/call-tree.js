// Stacks merged by function name, with the sums that a flame graph draws.

class CallTree {
  /** @param {Nodes} nodes */
  constructor(nodes) {
    /** For each label, the first frame that has it. @type {Frame[]} */
    this.samples = [["all", "", 1]];
    /** A Python function and a native one may have the same name. @type {Map<string, number>[]} */
    const labels = [new Map(), new Map()];
    const frameLabels = nodes.frames.map((frame) => {
      const known = labels[frame[3] ? 1 : 0];
      const label = known.get(frame[0]) ?? this.samples.push(frame) - 1;
      known.set(frame[0], label);
      return label;
    });

    const capacity = Math.max(nodes.nodeSteps.length, 1);
    /** For each of the data's nodes, the one that it was merged into. */
    this.merged = new Int32Array(capacity);
    this.parents = new Int32Array(capacity);
    this.labels = new Int32Array(capacity);
    this.firstChildren = new Int32Array(capacity);
    this.nextSiblings = new Int32Array(capacity);
    this.count = 1;

    // Open addressing in a typed array: a Map takes seconds for millions of nodes.
    const slots = new Int32Array(2 ** Math.ceil(Math.log2(capacity * 2)));
    for (let i = 1; i < nodes.nodeSteps.length; i++) {
      const parent = this.merged[i - nodes.nodeSteps[i]];
      this.merged[i] = this.childOf(slots, parent, frameLabels[nodes.nodeFrames[i]]);
    }
  }

  /** @param {Int32Array} slots @param {number} parent @param {number} label */
  childOf(slots, parent, label) {
    const mask = slots.length - 1;
    const hash = Math.imul(parent, 0x9e3779b1) ^ Math.imul(label, 0x85ebca6b);
    let slot = (hash ^ (hash >>> 15)) & mask;
    for (; slots[slot]; slot = (slot + 1) & mask) {
      const node = slots[slot];
      if (this.parents[node] === parent && this.labels[node] === label) return node;
    }
    const node = (slots[slot] = this.count++);
    this.parents[node] = parent;
    this.labels[node] = label;
    this.nextSiblings[node] = this.firstChildren[parent];
    this.firstChildren[parent] = node;
    return node;
  }

  /**
   * Each node's weight, with all below it.
   * @param {(add: (node: number, weight: number) => void) => void} list gives the data's nodes
   */
  sum(list) {
    const { count, merged, parents } = this;
    const sums = new Float64Array(count);
    list((node, weight) => (sums[merged[node]] += weight));
    for (let node = count - 1; node > 0; node--) sums[parents[node]] += sums[node];
    return sums;
  }

  /** Those with any weight, heaviest first. @param {number} node @param {Float64Array} sums */
  children(node, sums) {
    const children = [];
    for (let child = this.firstChildren[node]; child; child = this.nextSiblings[child])
      if (sums[child]) children.push(child);
    return children.sort((a, b) => sums[b] - sums[a] || a - b);
  }

  /** @param {number} node */
  frame(node) {
    return this.samples[this.labels[node]];
  }

  /** For each node, a hash of the names on the way to it. */
  hashes() {
    return memo(this, "hashes", [], () => {
      const ofLabels = this.samples.map(
        ([name, , , isPython]) => hashOf(name) + (isPython ? 1 : 0),
      );
      const hashes = new Int32Array(this.count);
      for (let node = 1; node < this.count; node++)
        hashes[node] = mix(hashes[this.parents[node]], ofLabels[this.labels[node]]);
      return hashes;
    });
  }

  /** What stands for a node in the view. @param {number} node */
  key(node) {
    return node ? keyOf(this.hashes()[node]) : "";
  }

  /**
   * The node with this key, or else the nearest one above it that has weight.
   * @param {string} key
   * @param {Float64Array} sums
   */
  find(key, sums) {
    let node = key ? Math.max(this.hashes().indexOf(parseInt(key, 36) | 0), 0) : 0;
    while (node && !sums[node]) node = this.parents[node];
    return node;
  }
}

// Stacks merged by function name, with the sums that a flame graph draws.

class CallTree {
  /**
   * @param {Nodes} nodes
   * @param {string[]} frameNames
   * @param {number[]} frameOwners
   */
  constructor(nodes, frameNames, frameOwners) {
    /** @type {Map<string, number>} */
    const labels = new Map([["all", 0]]);
    this.owners = [1];
    const frameLabels = frameNames.map((name, frame) => {
      if (!labels.has(name)) labels.set(name, this.owners.push(frameOwners[frame]) - 1);
      return labels.get(name) ?? 0;
    });
    this.names = [...labels.keys()].map(visible);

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
    const sums = new Float64Array(this.count);
    list((node, weight) => (sums[this.merged[node]] += weight));
    for (let node = this.count - 1; node > 0; node--) sums[this.parents[node]] += sums[node];
    return sums;
  }

  /** Those with any weight, heaviest first. @param {number} node @param {Float64Array} sums */
  children(node, sums) {
    const children = [];
    for (let child = this.firstChildren[node]; child; child = this.nextSiblings[child])
      if (sums[child]) children.push(child);
    return children.sort((a, b) => sums[b] - sums[a] || a - b);
  }

  /** The weight of the stacks that pass a marked label. @param {boolean[]} marked @param {Float64Array} sums */
  markedWeight(marked, sums) {
    const covered = new Uint8Array(this.count);
    let weight = 0;
    for (let node = 1; node < this.count; node++) {
      covered[node] = covered[this.parents[node]];
      if (!covered[node] && marked[this.labels[node]]) {
        covered[node] = 1;
        weight += sums[node];
      }
    }
    return weight;
  }

  /** @param {number} node */
  name(node) {
    return this.names[this.labels[node]];
  }
}

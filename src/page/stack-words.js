// One line for each of several stacks of a place, with what tells it from the others.

const NEAR_CALLERS = 2;

/**
 * For each path, the first depth at which it differs from every path that is not the same. That
 * may be its length, if another goes on where it ends.
 * @param {Frame[][]} paths
 */
function partingDepths(paths) {
  /** @typedef {{next: Map<string, Branch>}} Branch */
  /** @type {Branch} */
  const root = { next: new Map() };
  const ways = paths.map((path) => {
    const way = [root];
    for (const step of [...path.map(([name, place]) => `${name} ${place}`), ""]) {
      const { next } = way[way.length - 1];
      const branch = next.get(step) ?? { next: new Map() };
      next.set(step, branch);
      way.push(branch);
    }
    return way;
  });
  return ways.map((way) => way.findLastIndex(({ next }) => next.size > 1));
}

/** "from a ← b ← … ← c file:line", where c is at the parting. @param {Frame[]} callers @param {number} parting */
function callerWords(callers, parting) {
  const telling = Math.max(Math.min(parting, callers.length - 1), 0);
  const near = callers.slice(0, Math.min(telling, NEAR_CALLERS)).map(([name]) => visible(name));
  const way = [...near, ...(telling > NEAR_CALLERS ? ["…"] : [])].map((name) => ` ${name} ←`);
  const [name, place] = callers[telling] ?? ["no known caller", ""];
  return [el("code", { class: "faint" }, `from${way.join("")}`), ...nameAndPlace(name, place)];
}

/**
 * Stacks with the same callers are told apart by what the blamed line has called.
 * @param {Frame[][]} paths innermost first
 * @param {number[]} blamed the depth in each
 */
function tellApart(paths, blamed) {
  const callers = paths.map((path, i) => path.slice(blamed[i] + 1));
  const callees = paths.map((path, i) => path.slice(0, blamed[i]).reverse());
  const words = partingDepths(callers).map((parting, i) => callerWords(callers[i], parting));
  /** @type {Map<string, number[]>} */
  const alike = new Map();

  callers.forEach((path, i) => alike.set(`${path}`, [...(alike.get(`${path}`) ?? []), i]));
  for (const group of alike.values())
    partingDepths(group.map((i) => callees[i])).forEach((parting, turn) => {
      const [name, place] = callees[group[turn]][parting] ?? [];
      if (name)
        words[group[turn]].push(el("code", { class: "faint" }, visible(`via ${name} ${place}`)));
    });
  return words;
}

// The stacks that lead to one row of the table of sites, with the chosen one in full.

const LISTED_STACKS = 8;
/** The first columns of each stack in the data. */
const STACK = { place: 0, node: 1, blamed: 2, number: 3 };

/**
 * A row's stacks. Each is known by where its columns begin.
 * @typedef {object} RowStacks
 * @property {Stacks} stacks
 * @property {number[]} columns
 * @property {number[]} all in the order of the data
 */

/**
 * What stands for a stack in the view: its hash. Sites that differ only in their labels, or in their
 * column within a line, have the same hash, so the key also counts the earlier ones that have it.
 * @param {RowStacks} row
 * @param {number} at
 */
function stackKey(row, at) {
  const hash = row.stacks.hash(row.columns[at + STACK.node]);
  const turn = stacksWithHash(row, hash).indexOf(at);
  return keyOf(hash) + (turn ? `-${turn}` : "");
}

/** @param {RowStacks} row @param {string} key @returns {number | undefined} */
function stackWithKey(row, key) {
  const [text, turn] = key.split("-");
  return stacksWithHash(row, parseInt(text, 36) | 0)[Number(turn ?? 0)];
}

/** @param {RowStacks} row @param {number} hash */
function stacksWithHash({ stacks, columns, all }, hash) {
  const hashes = memo(all, "hashes", [], () =>
    new Int32Array(all).map((at) => stacks.hash(columns[at + STACK.node])),
  );
  const found = [];
  for (let i = hashes.indexOf(hash); i >= 0; i = hashes.indexOf(hash, i + 1)) found.push(all[i]);
  return found;
}

/** Those that the table's filter finds, or all if it has found the row otherwise. @param {RowStacks} row @param {number[]} ranked */
function filteredStacks({ stacks, columns }, ranked) {
  const query = view.query("sites.filter");
  const nodes = query && stacks.search(query, "sites").nodes;
  const found = nodes ? ranked.filter((at) => nodes[columns[at + STACK.node]]) : [];
  return found.length ? found : ranked;
}

/** Whether the filter has found a frame of any of them. @param {RowStacks} row @param {Uint8Array} found the nodes */
function stacksMatch({ columns, all }, found) {
  return all.some((at) => found[columns[at + STACK.node]]);
}

/** The frames outside the blamed one. @param {RowStacks} row @param {number} at */
function callersOf({ stacks, columns }, at) {
  return stacks.path(columns[at + STACK.node]).slice(columns[at + STACK.blamed] + 1);
}

/**
 * @param {RowStacks} row
 * @param {object} spec
 * @param {string} spec.key of the row
 * @param {number[]} spec.ranked the stacks to list, in order
 * @param {Child} spec.control that chooses the order
 * @param {(at: number) => string} spec.figure by which they are ranked
 * @param {(at: number) => Child[]} spec.tags
 * @param {(at: number) => (string | false | undefined)[]} spec.facts above the whole stack, the chief one first
 */
function stackList(row, { key, ranked, control, figure, tags, facts }) {
  const { stacks, columns } = row;
  const listed = filteredStacks(row, ranked);
  const chosen = stackWithKey(row, view.get(`sites.open.${key}`)) ?? listed[0];
  const limit = listLimit(`sites.stacks.${key}`, LISTED_STACKS);
  const shown = [...new Set([...listed.slice(0, limit), chosen])];
  const words = tellApart(
    shown.map((at) => stacks.path(columns[at + STACK.node])),
    shown.map((at) => columns[at + STACK.blamed]),
  );
  const entries = shown.map((at, i) =>
    button(
      [el("b", {}, figure(at)), el("span", {}, ...spaced(...words[i], ...tags(at)))],
      () => view.set({ [`sites.open.${key}`]: stackKey(row, at) }),
      { "data-key": stacks.hash(columns[at + STACK.node]), "aria-pressed": `${at === chosen}` },
    ),
  );
  const count =
    listed.length < ranked.length
      ? `${formatCount(listed.length)} of ${formatCounted(ranked.length, "stack")} match`
      : formatCounted(ranked.length, "stack");
  const number = columns[chosen + STACK.number];
  const [chief, ...others] = [...facts(chosen), number > 0 && `site ${number}`].filter(Boolean);

  return el(
    "div",
    { class: "stacks" },
    row.all.length > 1 &&
      el(
        "div",
        { class: "stack-list" },
        el("div", { class: "heading" }, el("h3", {}, count), control),
        el("div", { class: "entries", role: "group", "aria-label": "Stacks" }, ...entries),
        showMore(`sites.stacks.${key}`, limit, listed.length),
      ),
    wholeStack(
      stacks.path(columns[chosen + STACK.node]),
      columns[chosen + STACK.blamed],
      el("p", {}, el("b", {}, chief), faint(others.map((fact) => ` · ${fact}`).join(""))),
    ),
  );
}

/** Goes to a row of the table of sites, with one of its stacks open. @param {ViewChanges} changes the last one opens it */
function jumpToRow(changes) {
  const closed = view.without("sites.");
  for (const name of Object.keys(changes)) delete closed[name];
  view.jump({ ...closed, ...changes });
  view.reveal()?.querySelector("button")?.focus({ preventScroll: true });
}

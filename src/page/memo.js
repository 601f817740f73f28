// The whole page is drawn for each key that is typed, so what is slow to work out is remembered.

/** @type {WeakMap<object, Map<string, {inputs: unknown[], result: any}>>} */
const memos = new WeakMap();

/**
 * The result of `compute`, which runs again only when one of the inputs has changed.
 * @template T
 * @param {object} owner the result is forgotten with it
 * @param {string} name
 * @param {unknown[]} inputs
 * @param {() => T} compute
 * @returns {T}
 */
function memo(owner, name, inputs, compute) {
  const known = memos.get(owner) ?? new Map();
  const last = known.get(name);
  if (last && inputs.every((input, i) => input === last.inputs[i])) return last.result;

  const result = compute();
  memos.set(owner, (memos.get(owner) ?? known).set(name, { inputs, result }));
  return result;
}

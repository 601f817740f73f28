// A section is drawn again for each key that is typed in it, so what is slow to work out is remembered.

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
  memos.set(owner, known);
  const last = known.get(name);
  if (last && inputs.every((input, i) => input === last.inputs[i])) return last.result;

  const result = compute();
  known.set(name, { inputs, result });
  return result;
}

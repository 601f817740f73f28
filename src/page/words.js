// Putting figures and names into words.

const COUNTS = new Intl.NumberFormat("en-US");

/** Control characters are spelled out, so that none can hide or reorder text. @param {string} text */
function visible(text) {
  return text.replace(
    // eslint-disable-next-line no-control-regex
    /[\u0000-\u001f\u007f-\u009f\u2028-\u202e\u2066-\u2069]/g,
    (character) => "\\x" + character.charCodeAt(0).toString(16).padStart(2, "0"),
  );
}

/** @param {number} bytes */
function formatSize(bytes) {
  if (bytes < 1024) return `${Math.round(bytes)} B`;
  const units = ["KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
  let value = bytes / 1024;
  let unit = 0;
  for (; value >= 1023.95 && unit < units.length - 1; unit++) value /= 1024;
  return `${value.toFixed(1)} ${units[unit]}`;
}

/** For axes, whose sizes are round. @param {number} bytes */
function formatRoundSize(bytes) {
  return formatSize(bytes).replace(".0 ", " ");
}

/** @param {number} count */
function formatCount(count) {
  return COUNTS.format(count);
}

/** @param {number} count @param {string} noun */
function formatCounted(count, noun) {
  const plural = noun.endsWith("s") ? "es" : "s";
  return `${formatCount(count)} ${noun}${count === 1 ? "" : plural}`;
}

/** @param {number} bytes for each second */
function formatRate(bytes) {
  return `${formatChange(bytes, formatSize)}/s`;
}

/** @param {number} change @param {(value: number) => string} format */
function formatChange(change, format) {
  return (change < 0 ? "−" : change > 0 ? "+" : "") + format(Math.abs(change));
}

/** Never rounds a part to 0% or to 100%. @param {number} part @param {number} whole */
function formatShare(part, whole) {
  const percent = whole ? (100 * part) / whole : 0;
  if (part && percent < 1) return "<1%";
  return part < whole && percent > 99 ? ">99%" : `${percent.toFixed(0)}%`;
}

/** @param {number} nanoseconds */
function formatTime(nanoseconds) {
  const seconds = nanoseconds / 1e9;
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 120) return `${seconds.toFixed(1)} s`;
  if (seconds < 7200) return `${(seconds / 60).toFixed(1)} min`;
  return `${(seconds / 3600).toFixed(1)} h`;
}

/** A storage class, as a button names it. @param {string} storage */
function storageLabel(storage) {
  /** @type {Record<string, string>} */
  const labels = { malloc: "Heap", touched: "First touches" };
  return labels[storage] ?? storage[0].toUpperCase() + storage.slice(1);
}

/** @param {ProcessData} process */
function processName(process) {
  const owner = process.owner ? `, ${visible(process.owner)}` : "";
  return `${visible(process.comm)} (pid ${process.pid}${owner})`;
}

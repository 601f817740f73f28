// The view: all that the reader has chosen. It is kept in the URL's fragment, and drawing only reads
// it. A name begins with the id of its section, as in "flame.zoom". Rows and frames are known by
// keys that follow from their names, so a choice still holds when new figures arrive.

/** @typedef {Record<string, string | number>} ViewChanges "" takes a choice back */

class View {
  constructor() {
    this.choices = new URLSearchParams(location.hash.slice(1));
    this.onChange = () => {};
    addEventListener("popstate", () => {
      this.choices = new URLSearchParams(location.hash.slice(1));
      this.onChange();
    });
  }

  /** @param {string} name */
  get(name) {
    return this.choices.get(name) ?? "";
  }

  /**
   * The chosen option, or else the fallback or the first: a link may be of another report.
   * @template {{key: string}} T
   * @param {string} name
   * @param {T[]} options
   * @param {string} [fallback] a key
   */
  pick(name, options, fallback) {
    /** @param {string | undefined} wanted */
    const find = (wanted) => options.find(({ key }) => key === wanted);
    return find(this.get(name)) ?? find(fallback) ?? options[0];
  }

  /** What was typed into a search box, ready to be matched. @param {string} name */
  query(name) {
    return this.get(name).trim().replace(/\s+/g, " ").toLowerCase();
  }

  /** The rest of each name that begins so. @param {string} prefix */
  below(prefix) {
    return [...this.choices.keys()]
      .filter((name) => name.startsWith(prefix))
      .map((name) => name.slice(prefix.length));
  }

  /** All that is chosen in one section, to be compared with what was. @param {string} id */
  of(id) {
    return JSON.stringify([...this.choices].filter(([name]) => name.startsWith(`${id}.`)));
  }

  /** Changes that take back all choices whose names begin so. @param {string} prefix */
  without(prefix) {
    return Object.fromEntries(this.below(prefix).map((rest) => [prefix + rest, ""]));
  }

  /** @param {ViewChanges} changes */
  set(changes) {
    history.replaceState(null, "", this.apply(changes));
    this.onChange();
  }

  /** The same, as a step that Back undoes. @param {ViewChanges} changes */
  jump(changes) {
    const url = this.apply(changes);
    if (url.href !== location.href) history.pushState(null, "", url);
    this.onChange();
  }

  /** The choices stay in the order in which they were made. @param {ViewChanges} changes */
  apply(changes) {
    for (const [name, value] of Object.entries(changes)) {
      this.choices.delete(name);
      if (value !== "") this.choices.append(name, String(value));
    }
    const url = new URL(location.href);
    url.hash = this.choices.toString();
    return url;
  }

  /** Scrolls to the row or the section of the latest choice, and returns that. */
  reveal() {
    const name = this.below("").findLast((each) => each.includes(".")) ?? "";
    const [id, , row] = name.split(".");
    const place = document.getElementById(`${id}.${row}`) ?? document.getElementById(id);
    place?.scrollIntoView();
    return place;
  }
}

const view = new View();

/** @param {string} name in the view @param {string} label */
function searchBox(name, label) {
  const input = el("input", { type: "search", placeholder: label, "aria-label": label });
  input.value = view.get(name);
  input.oninput = ({ target }) =>
    view.set({ [name]: /** @type {HTMLInputElement} */ (target).value });
  return input;
}

/**
 * Buttons that set one name of the view.
 * @param {string} name
 * @param {string} title
 * @param {Option[]} options
 * @param {string} chosen
 */
function viewChoice(name, title, options, chosen) {
  return choice(title, options, chosen, (key) => view.set({ [name]: key }));
}

/**
 * A button that makes a list longer.
 * @param {string} name in the view, of the list's length
 * @param {number} limit the present length
 * @param {number} count of all entries
 */
function showMore(name, limit, count) {
  const label = `Show ${formatCount(Math.min(count - limit, 2 * limit))} more`;
  const attributes = { class: "more", ...(count <= limit && { hidden: "" }) };
  return button(label, () => view.set({ [name]: 3 * limit }), attributes);
}

/** @param {string} name in the view @param {number} least */
function listLimit(name, least) {
  return Math.max(Math.floor(Number(view.get(name))) || 0, least);
}

/** Mixes a number into a hash. @param {number} hash @param {number} value */
function mix(hash, value) {
  const product = Math.imul(hash ^ value, 0x9e3779b1);
  return product ^ (product >>> 15);
}

/** @param {string} text */
function hashOf(text) {
  let hash = 1;
  for (let i = 0; i < text.length; i++) hash = mix(hash, text.charCodeAt(i));
  return hash;
}

/** A hash as it stands in the URL. @param {number} hash */
function keyOf(hash) {
  return (hash >>> 0).toString(36);
}

// What a change affects is built anew, and the page on the screen is then brought into line with
// that. Elements that stay are kept, and with them the focus, a selection and the scroll position.

/**
 * What draws the inside of an element by itself, because it must know the element's width or
 * follows the mouse. It lasts as long as that element.
 * @template P
 * @typedef {new (element: HTMLElement) => {show(properties: P): void}} WidgetClass
 */

/** @type {WeakMap<Node, {kind: WidgetClass<any>, properties: unknown, instance?: any}>} */
const widgets = new WeakMap();

/** @template P @param {WidgetClass<P>} kind @param {P} properties */
function widget(kind, properties) {
  const element = el("div", { class: "widget" });
  widgets.set(element, { kind, properties });
  return element;
}

/** The sections that stand for what the screen already has. @type {WeakSet<Node>} */
const standIns = new WeakSet();

/**
 * Builds a section only if one of its inputs has changed since it was put on the screen.
 * @param {string} id of the section
 * @param {unknown[]} inputs
 * @param {() => Child} build
 */
function unlessSame(id, inputs, build) {
  let hasChanged = !document.getElementById(id);
  memo(document, id, inputs, () => (hasChanged = true));
  if (hasChanged) return build();

  const standIn = el("section", { id });
  standIns.add(standIn);
  return standIn;
}

/** Siblings that are alike in this are matched in their order. @param {Node} node */
function identity(node) {
  if (!(node instanceof Element)) return node.nodeName;
  return `${node.nodeName} ${node.id || node.getAttribute("data-key") || node.getAttribute("class")}`;
}

/** @param {Element} shown @param {Element} fresh */
function patchAttributes(shown, fresh) {
  for (const name of shown.getAttributeNames())
    if (!fresh.hasAttribute(name)) shown.removeAttribute(name);
  for (const { name, value } of fresh.attributes)
    if (shown.getAttribute(name) !== value) shown.setAttribute(name, value);
}

/** @param {Node} shown @param {Node} fresh of the same identity */
function patchNode(shown, fresh) {
  if (standIns.has(fresh)) return;
  if (!(shown instanceof Element && fresh instanceof Element)) {
    if (shown.nodeValue !== fresh.nodeValue) shown.nodeValue = fresh.nodeValue;
    return;
  }
  const { onclick, oninput, onchange, value } = /** @type {HTMLInputElement} */ (fresh);
  const drawer = widgets.get(fresh);

  patchAttributes(shown, fresh);
  if (drawer) widgets.set(shown, { ...widgets.get(shown), ...drawer });
  else patchChildren(shown, [...fresh.childNodes]);
  if (onclick || oninput || onchange) Object.assign(shown, { onclick, oninput, onchange });
  if (shown instanceof HTMLInputElement || shown instanceof HTMLSelectElement)
    if (shown.value !== value) shown.value = value;
}

/** Moving a node would take its focus or its selection, so the others move around that one. */
function nodeInUse() {
  const selection = getSelection();
  const isTyping = document.activeElement instanceof HTMLInputElement;
  return selection && !selection.isCollapsed && !isTyping
    ? selection.anchorNode
    : document.activeElement;
}

/** @param {Element} parent @param {Child[]} children */
function patchChildren(parent, children) {
  /** @type {Map<string, ChildNode[]>} */
  const unmatched = new Map();
  for (let node = parent.lastChild; node; node = node.previousSibling) {
    const alike = unmatched.get(identity(node));
    if (alike) alike.push(node);
    else unmatched.set(identity(node), [node]);
  }

  const wanted = children.flatMap((child) => {
    if (!child) return [];
    const fresh = typeof child === "string" ? new Text(child) : child;
    const shown = unmatched.get(identity(fresh))?.pop();
    if (shown) patchNode(shown, fresh);
    return [shown ?? fresh];
  });
  for (const alike of unmatched.values()) for (const node of alike) node.remove();

  wanted.reduceRight((/** @type {Node | null} */ next, node) => {
    const isInPlace =
      node.parentNode === parent && (node.nextSibling === next || node.contains(nodeInUse()));
    if (!isInPlace) parent.insertBefore(node, next);
    return node;
  }, null);
}

/** @param {HTMLElement} root @param {Child[]} children */
function patchPage(root, children) {
  patchChildren(root, children);
  for (const element of root.querySelectorAll(".widget")) {
    const drawer = widgets.get(element);
    if (!drawer) continue;
    drawer.instance ??= new drawer.kind(/** @type {HTMLElement} */ (element));
    drawer.instance.show(drawer.properties);
  }
}

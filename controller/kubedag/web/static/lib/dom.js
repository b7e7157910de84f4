// Describes elements, and brings the document in line with a description by changing only what differs.
// That keeps focus, selection and scroll across updates. A string only ever becomes a text node.

const SVG_TAGS = new Set(["svg", "path"]);
const PROPERTIES = new Set(["value", "checked"]);
const descriptions = new WeakMap();
const childrenByKey = new WeakMap();

class Description {
  constructor(selector, props, children) {
    Object.assign(this, { selector, props, children });
  }
}

/** h("a.button", {href}, "text"). The props are optional. A child may also be a list, a DOM node, null or false. */
export function h(selector, ...rest) {
  const props = rest[0]?.constructor === Object ? rest.shift() : {};
  return new Description(selector, props, rest);
}

export function render(parent, children) {
  const before = childrenByKey.get(parent) ?? new Map();
  const after = new Map();
  const visit = (child, position) => {
    if (Array.isArray(child)) {
      child.forEach((each, index) => visit(each, `${position}.${index}`));
    } else if (child || child === 0) {
      const key = child.props?.key === undefined ? position : `#${child.props.key}`;
      after.set(key, update(before.get(key), child));
    }
  };
  visit(children, "");
  // Removing first means that the nodes which stay need not move, and so keep their focus.
  for (const [key, node] of before) {
    if (after.get(key) !== node && node.parentNode === parent) node.remove();
  }
  let next = parent.firstChild;
  for (const node of after.values()) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
  childrenByKey.set(parent, after);
}

/** A detached element, for code that manages its own part of the document. */
export const create = (...description) => update(undefined, h(...description));

function update(node, child) {
  if (child instanceof Node) return child;
  if (!(child instanceof Description)) {
    if (!(node instanceof Text)) return new Text(child);
    if (node.data !== String(child)) node.data = child;
    return node;
  }
  let old = descriptions.get(node);
  if (old === child) return node;
  if (old?.selector !== child.selector) [node, old] = [element(child.selector), null];
  render(node, child.children);
  for (const name of Object.keys({ ...old?.props, ...child.props })) {
    if (child.props[name] !== old?.props[name]) assign(node, name, child.props[name], old?.props[name]);
  }
  descriptions.set(node, child);
  return node;
}

function element(selector) {
  const [tag, ...classes] = selector.split(".");
  const node = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  node.classList.add(...classes);
  return node;
}

function assign(node, name, value, old) {
  if (name === "key") return;
  if (name === "style") {
    for (const part of Object.keys({ ...old, ...value })) node.style.setProperty(part, value?.[part] ?? "");
  } else if (name.startsWith("on")) {
    node[name] = value;
  } else if (PROPERTIES.has(name)) {
    if (node[name] !== value) node[name] = value ?? "";
  } else if (value === undefined || value === null || (value === false && !name.startsWith("aria-"))) {
    node.removeAttribute(name);
  } else {
    node.setAttribute(name, value);
  }
}

// Describes elements as data, and changes the document only where it differs from them.
//
// Nothing else touches the document's content, and no string is ever parsed as markup. An element
// that stays is left in place, and so keeps its scroll position, focus and selection.

const svgSpace = "http://www.w3.org/2000/svg";
const drawn = new WeakMap();

// `h("td.number", {title}, "7")`. The properties may be left out. `key` names an element among its
// siblings, `style` is an object, and `on...` is a handler. Children may be nested lists, in which
// null, undefined, false and "" stand for nothing.
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const props = rest[0]?.constructor === Object ? { ...rest.shift() } : {};
  props.class = [...classes, props.class].filter(Boolean).join(" ") || null;
  return new Sketch(tag, props, rest);
}

class Sketch {
  constructor(tag, props, children) {
    Object.assign(this, { tag, props, children });
  }
}

// Control characters, and those that reverse the text around them, are spelled out.
function visible(text) {
  const hex = (letter) => letter.charCodeAt(0).toString(16).padStart(2, "0");
  return text
    .replace(/\r\n/g, "\n")
    .replace(/[\0-\x08\x0b-\x1f\x7f-\x9f]/g, (letter) => `\\x${hex(letter)}`)
    .replace(/[\u202a-\u202e\u2066-\u2069]/g, (letter) => `\\u${hex(letter)}`);
}

function setProperty(element, name, value) {
  if (name === "key") return;
  if (name === "style") {
    element.removeAttribute("style");
    for (const [part, setting] of Object.entries(value ?? {})) {
      element.style.setProperty(part, setting);
    }
  } else if (name.startsWith("on")) {
    element[name] = value ?? null;
  } else if (value === null || value === undefined || value === false) {
    element.removeAttribute(name);
  } else {
    element.setAttribute(name, value === true ? "" : visible(String(value)));
  }
}

function update(node, sketch) {
  if (!(sketch instanceof Sketch)) {
    const text = visible(String(sketch));
    if (node.textContent !== text) node.textContent = text;
    return;
  }
  const before = drawn.get(node)?.sketch.props ?? {};
  for (const name in { ...before, ...sketch.props }) {
    const [old, value] = [before[name], sketch.props[name]];
    if (name === "value") {
      if (node !== document.activeElement) node.value = value ?? "";
    } else if (name === "open") {
      // Once it is drawn, opening and closing is the reader's business.
      if (!drawn.has(node)) node.open = value;
    } else if (name === "style" ? JSON.stringify(old) !== JSON.stringify(value) : old !== value) {
      setProperty(node, name, value);
    }
  }
  patch(node, sketch.children);
}

function create(parent, sketch) {
  if (!(sketch instanceof Sketch)) return document.createTextNode("");
  return sketch.tag === "svg" || parent.namespaceURI === svgSpace
    ? document.createElementNS(svgSpace, sketch.tag)
    : document.createElement(sketch.tag);
}

// A child without a key is known by its place, which those that stand for nothing keep open.
function identify(children, prefix, found) {
  children.forEach((child, place) => {
    if (Array.isArray(child)) return identify(child, `${prefix}${place}.`, found);
    if (child === null || child === undefined || child === false || child === "") return;
    const keyed = `${child.tag} =${child.props?.key}`;
    const byKey = child.props?.key !== undefined && !found.has(keyed);
    found.set(byKey ? keyed : `${child.tag} ${prefix}${place}`, child);
  });
  return found;
}

export function patch(parent, children) {
  const wanted = identify(children, "", new Map());
  const kept = new Map();
  for (const node of [...parent.childNodes]) {
    const id = drawn.get(node)?.id;
    if (wanted.has(id)) kept.set(id, node);
    else node.remove();
  }
  let next = parent.firstChild;
  for (const [id, sketch] of wanted) {
    const node = kept.get(id) ?? create(parent, sketch);
    if (drawn.get(node)?.sketch !== sketch) update(node, sketch);
    drawn.set(node, { id, sketch });
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

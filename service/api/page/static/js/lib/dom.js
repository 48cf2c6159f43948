// Builds elements. Strings only ever become text nodes, so no input can turn into markup.

/** `h("p.muted", {title: "…", onclick}, "text", node)`; the attributes may be left out. */
export function h(selector, ...content) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.classList.add(...classes);
  const attributes = content[0]?.constructor === Object ? content.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (isPresent(value)) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, content);
}

/** Replaces an element's children. Arrays are flattened, and null and false are skipped. */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(isPresent));
  return element;
}

/**
 * As `fill`, but keeps each child element whose text is the same. Drawing one again would take the
 * focus from it, fold what is unfolded, and make a screen reader repeat it.
 */
export function update(element, ...children) {
  const fresh = children.flat(Infinity).filter(isPresent);
  for (const [index, child] of fresh.entries()) {
    const old = element.children[index];
    if (!old) element.append(child);
    else if (old.textContent !== child.textContent) old.replaceWith(child);
  }
  for (const old of [...element.children].slice(fresh.length)) old.remove();
}

function isPresent(value) {
  return value !== null && value !== undefined && value !== false;
}

// Building elements. Text only ever goes in as text nodes, so a key can't be markup.

export const byId = (id) => document.getElementById(id);

export function element(tag, attributes, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== null) made.setAttribute(name, value);
  }
  made.append(...children);
  return made;
}

// Touches only what differs, so that focus, a text selection and a click in progress survive an update.
export function fill(parent, children) {
  children.forEach((child, i) => {
    const old = parent.children[i];
    if (!old) parent.append(child);
    else if (!old.isEqualNode(child)) patch(old, child);
  });
  while (parent.children.length > children.length) parent.lastElementChild.remove();
}

function patch(old, made) {
  const isSameShell = old.cloneNode().isEqualNode(made.cloneNode());
  const holdsOnlyElements = (node) => node.children.length === node.childNodes.length;
  if (isSameShell && holdsOnlyElements(old) && holdsOnlyElements(made)) fill(old, [...made.children]);
  else old.replaceWith(made);
}

// Hidden while it has nothing to say.
export function say(id, text) {
  const target = byId(id);
  if (target.textContent !== text) target.textContent = text;
  target.hidden = !text;
}

// Builds and updates elements. Data reaches the page only through these, and only as text nodes.

export function byId(id) {
  return document.getElementById(id);
}

// `kind` is a tag, with a class after a dot if it has one.
export function element(kind, ...children) {
  const [tag, className] = kind.split(".");
  const made = document.createElement(tag);
  if (className) {
    made.className = className;
  }
  made.append(...children.filter((child) => child != null));
  return made;
}

export function row(...cells) {
  return element("tr", ...cells.map((cell) => element("td", cell)));
}

export function setText(node, text) {
  if (node.textContent !== text) {
    node.textContent = text;
  }
}

// An element that is hidden while it has nothing to say.
export function setNotice(node, text) {
  setText(node, text);
  node.hidden = !text;
}

// Makes the children of `parent` like `wanted`, and leaves alone what is so already. A selection, the focus and a
// click that has begun then outlast the refresh.
export function fill(parent, wanted) {
  wanted.forEach((node, index) => {
    const present = parent.childNodes[index];
    if (!present) {
      parent.append(node);
    } else if (present.nodeName !== node.nodeName) {
      present.replaceWith(node);
    } else if (node.nodeType === Node.TEXT_NODE) {
      setText(present, node.textContent);
    } else {
      copyAttributes(node, present);
      fill(present, [...node.childNodes]);
    }
  });
  while (parent.childNodes.length > wanted.length) {
    parent.lastChild.remove();
  }
}

// Whether a <details> is open is the user's choice.
function copyAttributes(from, to) {
  for (const name of to.getAttributeNames()) {
    if (name !== "open" && !from.hasAttribute(name)) {
      to.removeAttribute(name);
    }
  }
  for (const { name, value } of from.attributes) {
    if (to.getAttribute(name) !== value) {
      to.setAttribute(name, value);
    }
  }
}

// Calls `handle` with the data of the button that was clicked within `parent`.
export function onButton(parent, handle) {
  parent.addEventListener("click", (event) => {
    const button = event.target.closest("button");
    if (button) {
      handle(button.dataset);
    }
  });
}

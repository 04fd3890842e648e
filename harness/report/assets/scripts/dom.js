// Building elements. Strings only ever become text nodes or attribute values, never markup.

function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value || value === 0) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, children);
}

/** Replace an element's children. Arrays are flattened; null, false and "" are left out. */
export function fill(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat(Infinity)) if (child || child === 0) element.append(child);
  return element;
}

export const h = (tag, attributes = {}, ...children) => build(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** A sentence in which `names between backticks` are code. */
export const sentence = (text) => text.split("`").map((part, i) => (i % 2 ? h("code", {}, part) : part));

/** A link to a web page. Any other kind of address stays text. */
export function link(url) {
  if (!/^https?:\/\//i.test(url)) return h("span", {}, url);
  const issue = url.match(/^https:\/\/github\.com\/[^/]+\/([^/]+)\/(?:issues|pull)\/(\d+)/);
  const label = issue ? `${issue[1]}#${issue[2]}` : url.replace(/^https?:\/\//i, "");
  return h("a", { href: url, rel: "noreferrer", target: "_blank" }, label);
}

/** A command, wrapped between its options, with a button that copies it. */
export function copyable(text) {
  const code = h(
    "pre",
    {},
    text.split(/( )(?=--)/).map((part) => (part === " " ? part : h("span", {}, part))),
  );
  async function copy({ target }) {
    try {
      await navigator.clipboard.writeText(text);
      target.textContent = "Copied";
    } catch {
      getSelection().selectAllChildren(code); // a plain http host has no clipboard
      target.textContent = "Selected";
    }
  }
  return h("div", { class: "copyable" }, code, h("button", { type: "button", onclick: copy }, "Copy"));
}

/** A list of [term, description] pairs, without those that have no description. */
export const facts = (pairs) =>
  h(
    "dl",
    {},
    pairs.map(([term, value]) => value && [h("dt", {}, term), h("dd", {}, value)]),
  );

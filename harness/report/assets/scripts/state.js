// What the visitor chose. It lives only in the URL's fragment, so every view of the page has a link.

const listeners = [];

export const state = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

const fragment = (values) => `#${new URLSearchParams(Object.entries(values).filter(([, value]) => value))}`;

/** A selector that finds the focused element again, even after its view is drawn anew. */
function focusMark() {
  const element = document.activeElement;
  const name = ["id", "data-cell", "href"].find((each) => element.hasAttribute(each));
  const view = element.parentElement.closest("main > section");
  return name && `${view ? `#${view.id} ` : ""}[${name}="${CSS.escape(element.getAttribute(name))}"]`;
}

const sortedFragment = (values) => fragment(Object.fromEntries(Object.entries(values).sort()));

/** Go to these values, keeping only the theme. With `replace`, or if nothing changes, the Back button skips the step. */
export function go(values, { replace = false } = {}) {
  const next = { theme: state().theme, ...values };
  const address = fragment(next);
  if (replace || sortedFragment(next) === sortedFragment(state())) history.replaceState(history.state, "", address);
  else {
    history.replaceState({ ...history.state, focus: focusMark() }, "");
    history.pushState({ opensCell: Boolean(values.cell) }, "", address);
  }
  notify();
}

/** Close the open cell. If opening it was a step in the history, that step is taken back. */
export function closeCell() {
  if (history.state?.opensCell) history.back();
  else update({ cell: null, torch: null }, { replace: true });
}

/** Call `listener` now, and whenever the visitor arrives by a link from outside the page. */
export function onArrival(listener) {
  function arrive() {
    history.replaceState({}, "");
    listener(state());
  }
  addEventListener("hashchange", () => history.state ?? arrive());
  if (history.state) listener(state());
  else arrive();
}

/** Change some values; null removes one. */
export const update = (changes, options) => go({ ...state(), ...changes }, options);

/** Call `listener` now, and whenever one of the values named by `keys` changes. */
export function watch(keys, listener) {
  let seen;
  function check() {
    const values = state();
    const now = JSON.stringify(keys.map((key) => values[key]));
    if (now === seen) return;
    seen = now;
    listener(values);
  }
  listeners.push(check);
  check();
}

/** Like `watch`, for a listener that draws its own controls anew: the one that had the focus gets it back. */
export function redrawOn(keys, draw) {
  watch(keys, (values) => {
    const focused = document.activeElement.id;
    draw(values);
    if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
  });
}

/** The attributes of a link to `values` that calls `follow` on a plain click, and leaves a new tab to the browser. */
export function linkAttributes(values, follow) {
  function onclick(event) {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    follow();
  }
  return { href: fragment(values), onclick };
}

/** The attributes of a link that goes to `values` and scrolls to the view with that id. */
export const linkTo = (values, id) =>
  linkAttributes(values, () => {
    go(values);
    reveal(id);
  });

export function reveal(id) {
  const view = document.getElementById(id);
  view.scrollIntoView();
  view.focus({ preventScroll: true });
}

/** Scroll to the first of these views that the page shows. */
export function revealFirst(...ids) {
  const id = ids.find((each) => document.getElementById(each)?.checkVisibility());
  if (id) reveal(id);
}

function notify() {
  for (const listener of listeners) listener();
}

addEventListener("hashchange", () => {
  notify();
  if (history.state?.focus) document.querySelector(history.state.focus)?.focus({ preventScroll: true });
});

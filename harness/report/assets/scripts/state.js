// What the visitor chose. It lives only in the URL's fragment, so every view of the page has a link.

const listeners = [];

export const state = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

export const fragment = (values) => `#${new URLSearchParams(Object.entries(values).filter(([, value]) => value))}`;

/** Go to these values, keeping only the theme. With `replace`, the Back button skips the step. */
export function go(values, { replace = false } = {}) {
  history[replace ? "replaceState" : "pushState"](null, "", fragment({ theme: state().theme, ...values }));
  notify();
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

/** The attributes of a link that goes to `values` and scrolls to the view with that id. */
export function linkTo(values, id) {
  function onclick(event) {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(values);
    reveal(id);
  }
  return { href: fragment(values), onclick };
}

export function reveal(id) {
  const view = document.getElementById(id);
  view.scrollIntoView();
  view.focus({ preventScroll: true });
}

/** Scroll to the sweep's table or to the matrix, or else to the one that the page has. */
export function revealCells(swept) {
  const ids = swept ? ["operator-list", "matrix"] : ["matrix", "operator-list"];
  reveal(ids.find((id) => document.getElementById(id)));
}

function notify() {
  for (const listener of listeners) listener();
}

addEventListener("hashchange", notify);

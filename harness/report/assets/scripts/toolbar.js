// The search box, the links to the views, and the choice of light or dark.

import { fill, h } from "report/dom.js";
import { reveal, revealFirst, state, update, watch } from "report/state.js";

const TYPING_PAUSE = 120; // ms

function startSearch(input) {
  let timer;
  function apply() {
    clearTimeout(timer);
    update({ q: input.value, finding: null, release: null, mode: null }, { replace: Boolean(state().q) });
    scrollTo(0, 0);
  }
  input.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(apply, TYPING_PAUSE);
  });
  input.addEventListener("keydown", ({ key }) => {
    if (key !== "Enter") return;
    apply();
    revealFirst("answer");
  });
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target === input || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    input.select();
  });
  watch(["q"], ({ q = "" }) => {
    if (input.value !== q) input.value = q;
    document.body.classList.toggle("searching", q.trim() !== "");
  });
}

function startTheme(button) {
  const root = document.documentElement;
  watch(["theme"], ({ theme }) => (root.style.colorScheme = ["light", "dark"].includes(theme) ? theme : ""));
  button.addEventListener("click", () => {
    const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    const other = system === "dark" ? "light" : "dark";
    update({ theme: root.style.colorScheme === other ? null : other }, { replace: true });
  });
}

export function startToolbar(views) {
  startSearch(document.getElementById("search"));
  startTheme(document.getElementById("theme"));
  const button = ({ id, title }) => h("button", { type: "button", "data-view": id, onclick: () => reveal(id) }, title);
  fill(document.getElementById("contents"), views.map(button));
}

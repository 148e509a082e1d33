// The search box for places.

import { get, latest } from "./api.js";
import { byId, complain, counted, facts, html, nameOf, row } from "./dom.js";

export function setUpFinder(choose) {
  const [finder, input, found] = ["finder", "find", "found"].map(byId);

  function pick(place) {
    input.value = "";
    found.hidden = true;
    input.focus();
    choose(place);
  }

  const search = latest(
    (q) => (q ? get("pois", { q, k: 8 }) : { items: [] }),
    ({ items }, q) => {
      found.hidden = !q || !input.value;
      const rows = items.map((place) => row({
        title: nameOf(place),
        detail: facts(place.category, counted(place.visitors, "visitor")),
        onclick: () => pick(place),
      }));
      found.replaceChildren(...(rows.length ? rows : [html("li", { class: "note" }, "No such place.")]));
    },
    complain);

  input.addEventListener("input", () => search(input.value.trim()));
  addEventListener("pointerdown", ({ target }) => (found.hidden ||= !finder.contains(target)));
  finder.addEventListener("keydown", (event) => {
    if (found.hidden) return;
    const stops = [input, ...found.querySelectorAll("button")];
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step) stops[stops.indexOf(document.activeElement) + step]?.focus();
    else if (event.key === "Enter" && event.target === input) stops[1]?.click();
    else if (event.key === "Escape") {
      found.hidden = true;
      input.focus();
    } else return;
    event.preventDefault();
    event.stopPropagation();
  });
}

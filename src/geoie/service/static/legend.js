// The dots' colours, and the legend that chooses and explains them.

import { byId, html } from "./dom.js";
import { Dots } from "./dots.js";
import { estimates, MEASURES } from "./measures.js";
import { model } from "./model.js";
import { categoryFilter } from "./query.js";
import { state, update, watch } from "./state.js";

const offered = (name) => name === "visitors" || (model.about.explains && estimates(model.directed).includes(name));
export const colouring = () => (offered(state.colour) ? state.colour : "visitors");

export function setUpLegend(map) {
  const [dots, select] = [new Dots(map.getZoom()), byId("colour")];
  select.append(...Object.entries(MEASURES).map(([value, { title }]) => html("option", { value }, title)));
  select.addEventListener("change", () =>
    update({ colour: select.value, ranking: select.value === "visitors" ? null : state.ranking ?? "places" }));
  watch(["model", "colour", "category", "hide"], () => {
    const { colours, ends } = MEASURES[colouring()];
    for (const option of select.options) option.disabled = !offered(option.value);
    select.value = colouring();
    byId("ramp").style.background = `linear-gradient(90deg, ${colours.map((colour) => `rgb(${colour})`)})`;
    [byId("ramp-low").textContent, byId("ramp-high").textContent] = ends;
    model.places.allowsCategory = categoryFilter();
    dots.paint(model.places, colouring());
    dots.addTo(map);
  });
}

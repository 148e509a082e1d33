// Keeping to one category, and hiding others.

import { byId, chip, html } from "./dom.js";
import { model } from "./model.js";
import { chosenCategory, hiddenCategories } from "./query.js";
import { state, toggle, update, watch } from "./state.js";

export function keepCategory(category, changes = {}) {
  update({ category, hide: state.hide.filter((name) => name !== category), ...changes });
}

export function hideCategory(name) {
  const category = state.category === name ? null : state.category;
  update({ category, hide: [...state.hide, name], place: null, tab: null });
}

export function setUpCategories() {
  const select = byId("category");
  select.addEventListener("change", () => keepCategory(select.value || null));
  watch(["model"], () => {
    const { categories } = model.about;
    select.replaceChildren(select.options[0], ...categories.map((name) => html("option", { value: name }, name)));
    select.hidden = !categories.length;
  });
  watch(["model", "category", "hide"], () => {
    select.value = chosenCategory() ?? "";
    byId("hidden-categories").replaceChildren(...hiddenCategories().map((name) =>
      chip(`Hidden: ${name}`, `Show ${name} again`, "category", () => toggle("hide", name))));
  });
}

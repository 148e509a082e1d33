// Whose list it is: a user of the model, or a history made on the page.

import { latest, post } from "./api.js";
import { byId, chip, counted, facts, html, kindOf, nameOf, row } from "./dom.js";
import { model } from "./model.js";
import { showNotice } from "./notice.js";
import { state, toggle, update, watch } from "./state.js";

const MOST_VISITS_LISTED = 200;

function become(user, visited) {
  update({ user, visited, checkin: [], place: null, tab: null, ranking: null });
}

function setUpUserBox() {
  const input = byId("user");
  const suggest = latest(
    () => post("users", { prefix: input.value.trim(), k: 20 }),
    ({ items }) => byId("users").replaceChildren(
      ...items.map(({ user, pois }) => html("option", { value: user }, counted(pois, "place")))),
    showNotice);
  for (const event of ["focus", "input"]) input.addEventListener(event, suggest);
  input.addEventListener("change", () => become(input.value.trim() || null, null));
  byId("user-form").addEventListener("submit", (event) => event.preventDefault());
  byId("any-user").addEventListener("click", latest(
    () => post("users", { k: 20, skip: Math.floor(Math.random() * model.about.users) }),
    ({ items }) => items.length && become((items.find(({ pois }) => pois >= 10) ?? items[0]).user, null),
    showNotice));
  watch(["user", "visited"], () => (input.value = state.user ?? ""));
  watch(["model"], () => byId("users").replaceChildren());
}

export function setUpPerson() {
  setUpUserBox();
  // The other tab's choice is kept out of the address, where a shared link would give it away.
  const last = { user: null, visited: [] };
  byId("as-user").addEventListener("click", () => state.visited && become(last.user, null));
  byId("as-me").addEventListener("click", () => state.visited || become(null, last.visited));
  watch(["model", "user", "visited"], () => {
    const own = state.visited !== null;
    Object.assign(last, own ? { visited: state.visited } : { user: state.user });
    byId("as-user").setAttribute("aria-pressed", !own);
    byId("as-me").setAttribute("aria-pressed", own);
    byId("as-me").disabled = !model.about.serves_new_users;
    byId("as-me").title = model.about.serves_new_users ? "" : "This model serves only the users it was trained on";
    byId("user-form").hidden = own;
    byId("own").hidden = !own;
  });
}

/** Show what `loadHistory` returned. `open` is called with a place that is clicked. */
export function showHistory({ visits = [], checkIns = [], unknownPlaces = 0 }, open) {
  byId("chips").replaceChildren(...(state.visited ? visits : []).map((place) =>
    chip(nameOf(place), `Remove ${nameOf(place)}`, "as-me", () => toggle("visited", place.poi))));
  byId("check-ins").replaceChildren(...checkIns.map((place) => chip(
    `Checked in at ${nameOf(place)}`, `Undo the check-in at ${nameOf(place)}`, "here", () => toggle("checkin", place.poi))));
  byId("left-out").textContent = unknownPlaces ? `Left out: ${counted(unknownPlaces, "place")} that this model cannot use.` : "";
  byId("visits").hidden = !visits.length;
  const cut = visits.length > MOST_VISITS_LISTED ? ` (the top ${MOST_VISITS_LISTED} listed)` : "";
  byId("visits-title").textContent = `Has visited ${counted(visits.length, "place")}${cut}`;
  byId("visit-rows").replaceChildren(...visits.slice(0, MOST_VISITS_LISTED).map((visit) => row({
    title: nameOf(visit),
    detail: facts(kindOf(visit), counted(visit.count, "visit")),
    onclick: () => open(visit),
  })));
}

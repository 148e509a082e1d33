// The side panel: whose list it is, its filters, the list and the person's visits.

import { latest, post } from "./api.js";
import { byId, complain, counted, distance, facts, html, nameOf, row } from "./dom.js";
import { person, state, toggleVisit, update, watch } from "./state.js";

const LIST_LENGTH = 10;
const MOST_VISITS_LISTED = 200;
const PATH_NOTES = {
  popular: "Pick a user, or build a history, for a personal list.",
  traveller: "Far from all their visits, so ranked as for a traveller.",
};

function setUpPerson(about) {
  const input = byId("user");
  const pick = (user) => update({ user, visited: null, place: null });
  const suggest = latest(
    (prefix) => post("users", { prefix, k: 20 }),
    ({ items }) => byId("users").replaceChildren(
      ...items.map(({ user, pois }) => html("option", { value: user }, counted(pois, "place")))),
    complain);
  for (const event of ["focus", "input"]) input.addEventListener(event, () => suggest(input.value));
  input.addEventListener("change", () => pick(input.value || null));
  byId("user-form").addEventListener("submit", (event) => event.preventDefault());
  byId("any-user").addEventListener("click", latest(
    () => post("users", { k: 20, skip: Math.floor(Math.random() * about.users) }),
    ({ items }) => items.length && pick((items.find(({ pois }) => pois >= 10) ?? items[0]).user),
    complain));
  byId("as-user").addEventListener("click", () => state.visited && pick(null));
  byId("as-me").addEventListener("click", () => state.visited || update({ user: null, visited: [], place: null }));
  if (!about.serves_new_users) {
    Object.assign(byId("as-me"), { disabled: true, title: "This model serves only the users it was trained on" });
  }

  watch(["user", "visited"], () => {
    const own = state.visited !== null;
    byId("as-user").setAttribute("aria-pressed", !own);
    byId("as-me").setAttribute("aria-pressed", own);
    byId("user-form").hidden = own;
    byId("own").hidden = !own;
    input.value = state.user ?? "";
  });
}

function setUpCategories(about) {
  const select = byId("category");
  for (const name of about.categories) select.append(html("option", { value: name }, name));
  select.hidden = !about.categories.length;
  select.addEventListener("change", () => update({ category: select.value || null }));
  watch(["category"], () => (select.value = state.category ?? ""));
}

function chip(visit) {
  const onclick = () => {
    byId("as-me").focus();
    toggleVisit(visit.poi);
  };
  const attributes = { "aria-label": `Remove ${nameOf(visit)}`, onclick };
  return html("li", {}, html("button", attributes, html("span", {}, nameOf(visit)), "×"));
}

function listNote(picks, about) {
  if (!picks.length) return "No unvisited place passes these filters.";
  const path = picks.find((pick) => PATH_NOTES[pick.path])?.path;
  return PATH_NOTES[path] ?? (about.explains ? "Choose one to see which visits led to it." : "");
}

export function setUpLists(about, marks, open) {
  setUpPerson(about);
  setUpCategories(about);

  function showVisits(visits) {
    marks.showVisits(visits);
    byId("chips").replaceChildren(...(state.visited ? visits.map(chip) : []));
    byId("visits").hidden = !visits.length;
    const cut = visits.length > MOST_VISITS_LISTED ? ` (the top ${MOST_VISITS_LISTED} listed)` : "";
    byId("visits-title").textContent = `Has visited ${counted(visits.length, "place")}${cut}`;
    byId("visit-rows").replaceChildren(...visits.slice(0, MOST_VISITS_LISTED).map((visit) => row({
      title: nameOf(visit),
      detail: facts(visit.category, counted(visit.count, "visit")),
      onclick: () => open(visit),
    })));
  }

  function markChosen() {
    byId("list").querySelectorAll("button").forEach((button, at) =>
      button.setAttribute("aria-current", marks.picks[at].poi === state.place));
  }

  function showPicks(picks, note, failed = false) {
    marks.showPicks(picks);
    const personal = state.user !== null || state.visited?.length;
    byId("list-title").textContent = personal ? "Where to go next" : "Most visited";
    byId("list-note").textContent = note;
    byId("list-note").classList.toggle("bad", failed);
    byId("list").replaceChildren(...picks.map((pick) => row({
      before: html("span", { class: "rank" }, String(pick.rank)),
      title: nameOf(pick),
      detail: facts(pick.category, distance(pick.distance_km)),
      after: html("span", { class: "figure", title: "Score" }, pick.score.toFixed(personal ? 2 : 0)),
      onclick: () => open(pick),
    })));
    markChosen();
  }

  let shown = { who: null, visits: [], category: state.category };
  const load = async () => {
    const who = JSON.stringify(person());
    const filters = {
      ...(state.category && { category: [state.category] }),
      ...(state.near && { near: state.near.slice(0, 2), within_km: state.near[2] }),
    };
    const [picks, history] = await Promise.all([
      post("recommend", { ...person(), ...filters, k: LIST_LENGTH }),
      who === shown.who ? { items: shown.visits } : post("history", person()),
    ]);
    return { who, category: filters.category?.[0] ?? null, picks: picks.items, visits: history.items };
  };
  const show = (loaded) => {
    const [before, stranger] = [shown, loaded.who !== shown.who];
    shown = loaded;
    if (stranger) showVisits(loaded.visits);
    showPicks(loaded.picks, listNote(loaded.picks, about));
    const moved = (stranger && state.user !== null) || loaded.category !== before.category;
    if (moved && !state.near && !state.place && !marks.viewIsFromAddress) marks.frame([...loaded.picks, ...loaded.visits]);
  };
  const fail = (message) => {
    shown = { ...shown, who: null, visits: [] };
    showVisits([]);
    showPicks([], message, true);
  };
  watch(["user", "visited", "category", "near"], latest(load, show, fail));
  watch(["place"], markChosen);
}

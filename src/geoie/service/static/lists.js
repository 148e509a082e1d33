// The numbered list and its pins, and how the map follows them.

import { latest } from "./api.js";
import { keepCategory } from "./categories.js";
import { byId, html, nameOf, row, tabs } from "./dom.js";
import { colouring } from "./legend.js";
import { model } from "./model.js";
import { whereTheyAre } from "./moment.js";
import { showHistory } from "./person.js";
import { loadHistory, QUERY_KEYS } from "./query.js";
import { hasPerson, leadingCategories, leadingPlaces, rankingShown, recommendations } from "./rankings.js";
import { arrival, state, update, watch } from "./state.js";

const LOADERS = { places: leadingPlaces, categories: leadingCategories };

/** The choices behind a list, in the groups that move the map differently when they change. */
const choices = () => ({
  person: JSON.stringify([state.user, state.visited === null]),
  filters: JSON.stringify([state.category, state.hide, state.checkin, !state.near, !state.here, rankingShown() && [rankingShown(), colouring()]]),
  at: state.at,
  place: state.place,
  version: model.about.version,
});

function showTabs() {
  const offered = [
    hasPerson() && [null, "Suggestions"],
    ["places", "Places"],
    model.about.categories.length > 0 && ["categories", "Categories"],
  ].filter(Boolean);
  const focused = byId("list-tabs").contains(document.activeElement);
  byId("list-tabs").hidden = colouring() === "visitors" || offered.length < 2;
  byId("list-tabs").replaceChildren(tabs(offered, rankingShown(), (ranking) => update({ ranking })));
  if (focused) byId("list-tabs").querySelector("[aria-pressed=true]")?.focus();
}

export function setUpLists(marks, view, open) {
  let shown = { ...choices(), person: null, first: true };
  let shownHistory = null;

  function markChosen() {
    byId("list").querySelectorAll("button").forEach((button, at) =>
      button.setAttribute("aria-current", marks.picks[at]?.poi === state.place));
  }

  function draw({ title = "", note, key = "Recommended", unit, items = [], failed = false }, history = {}) {
    if (history !== shownHistory) {
      showHistory(history, open);
      marks.showVisits(history.visits ?? [], history.checkIns ?? []);
      shownHistory = history;
    }
    marks.showPicks(items.filter((item) => "poi" in item));
    byId("list-title").textContent = title;
    byId("pin-key").textContent = key;
    byId("list-note").textContent = note;
    byId("list-note").classList.toggle("bad", failed);
    byId("list").replaceChildren(...items.map((item) => row({
      before: html("span", { class: "rank" }, String(item.rank)),
      title: nameOf(item),
      detail: item.detail,
      after: html("span", { class: "figure", title: unit }, item.figure),
      onclick: () => ("poi" in item ? open(item) : keepCategory(item.category, { ranking: "places" })),
    })));
    markChosen();
  }

  /** Move the map if the new pins need it. A drag or a growing history never moves it. */
  function follow(before, { checkIns }) {
    const { picks } = marks;
    const inView = picks.filter((pick) => view.shows(pick)).length;
    const origin = whereTheyAre(checkIns);
    const isFiltered = state.near || state.category || origin.length > 0;
    if (arrival === "return" || (before.first && state.place !== null)) return;
    if (arrival === "link" || state.place !== null) {
      if (!inView && (state.user !== null || shown.filters !== before.filters)) view.frame(picks);
    } else if (shown.person !== before.person && state.user !== null) {
      view.frame([...picks, ...origin]);
    } else if (shown.filters !== before.filters || (before.first && isFiltered)) {
      if (inView < picks.length) view.frame([...picks, ...origin]);
    } else if (shown.at !== before.at && !inView) view.frame([...picks, ...origin]);
  }

  async function load() {
    const [asked, history] = [choices(), loadHistory()];
    const list = await (LOADERS[rankingShown()] ?? recommendations)(history);
    return { asked, list, history: await history };
  }

  function show({ asked, list, history }) {
    const [before, wasListed] = [shown, marks.isListed(state.place)];
    shown = asked;
    byId("results").setAttribute("aria-busy", false);
    draw(list, history);
    const stepped = arrival === "step" && !before.first;
    const left = wasListed ? stepped || asked.version !== before.version : stepped && asked.filters !== before.filters;
    if (left && state.place === asked.place && !marks.isListed(state.place)) update({ place: null, tab: null }, "replace");
    follow(before, history);
  }

  const refresh = latest(load, show, ({ message }) => {
    byId("results").setAttribute("aria-busy", false);
    shown = { ...shown, person: null };
    draw({ note: message, failed: true });
  });
  watch([...QUERY_KEYS, "colour", "ranking"], () => {
    showTabs();
    byId("results").setAttribute("aria-busy", true);
    // One person's list and visits must never stand under another's name.
    if (choices().person !== shown.person) draw({ note: "Loading…" });
    refresh();
  });
  watch(["place"], markChosen);
}

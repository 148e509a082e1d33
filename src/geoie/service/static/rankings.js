// What the numbered list can hold. Each loader returns a title, a note and the items to show.

import { get, post } from "./api.js";
import { counted, distance, facts, kindOf } from "./dom.js";
import { colouring } from "./legend.js";
import { CATEGORY_FIGURE, definition, figure, MEASURES } from "./measures.js";
import { model } from "./model.js";
import { timeText } from "./moment.js";
import { chosenTime, LIST_LENGTH, listQuery } from "./query.js";
import { state } from "./state.js";

export const hasPerson = () =>
  state.user !== null || state.visited !== null || state.checkin.length > 0 || Boolean(state.here ?? chosenTime());

/** Return "places" or "categories" if the list ranks those by the colouring, or else null. */
export function rankingShown() {
  if (colouring() === "visitors") return null;
  const ranking = state.ranking ?? (hasPerson() ? null : "places");
  return ranking && !model.about.categories.length ? "places" : ranking;
}

function recommendationNote(items, personal) {
  if (!items.length) {
    return state.here ? "The model knows no place to suggest around here." : "No unvisited place passes these filters.";
  }
  if (!personal) return "Pick a user, or build a history, for a personal list.";
  if (items.some(({ path }) => path === "traveller")) return "Far from all their visits, so ranked as for a traveller.";
  return model.about.explains ? "Choose one to see why." : "";
}

export async function recommendations(history) {
  const [{ items }, { personal, unknownUser }] = await Promise.all([post("recommend", listQuery()), history]);
  if (unknownUser) throw new Error(`This model has no visits by a user “${state.user}”.`);
  const counts = !personal && !chosenTime() && items.every(({ score }) => Number.isInteger(score));
  return {
    title: chosenTime() ? `Where to go on ${timeText(chosenTime())}` : counts ? "Most visited" : "Where to go next",
    note: recommendationNote(items, personal),
    key: counts ? "Most visited" : "Recommended",
    unit: counts ? "Visitors" : "Score",
    items: items.map((item) =>
      ({ ...item, detail: facts(kindOf(item), distance(item.distance_km)), figure: item.score.toFixed(counts ? 0 : 2) })),
  };
}

function leaders(name, note, items) {
  const { leaders: title, title: unit } = MEASURES[name];
  const ranked = items.map((item, at) => ({ ...item, rank: at + 1, figure: figure(item[name]) }));
  return { title, note: items.length ? note : "No place passes these filters.", key: title, unit, items: ranked };
}

export function leadingPlaces() {
  const [name, { near }] = [colouring(), state];
  const inCircle = (lat, lon) => !near || L.latLng(lat, lon).distanceTo(near.slice(0, 2)) <= 1000 * near[2];
  return leaders(name, definition(name, model.directed), model.places.leaders(name, LIST_LENGTH, inCircle)
    .map((place) => ({ ...place, detail: facts(kindOf(place), counted(place.visitors, "visitor")) })));
}

export async function leadingCategories() {
  const name = colouring();
  const { items } = await get("map/categories");
  return leaders(name, `${definition(name, model.directed)} ${CATEGORY_FIGURE}`, items.sort((one, other) => other[name] - one[name])
    .map((each) => ({ ...each, name: each.category, detail: counted(each.pois, "place") })));
}

// The state as a query of the API. The list and its explanations send the same one, so they agree.

import { post } from "./api.js";
import { model } from "./model.js";
import { state } from "./state.js";

export const LIST_LENGTH = 10;
export const QUERY_KEYS = ["model", "retry", "user", "visited", "checkin", "at", "here", "near", "category", "hide"];
const MONTH_MS = 30 * 24 * 3600 * 1000;

// A link may come from another model. What this one cannot use is left out.
const knownCategory = (name) => model.about.categories.includes(name);
const usable = (pois) => (model.about.serves_new_users && pois) || [];
export const chosenCategory = () => (knownCategory(state.category) ? state.category : null);
export const hiddenCategories = () => state.hide.filter(knownCategory);
export const chosenTime = () => (model.about.uses_time ? state.at : null);

/** Return a test of whether the filters allow a category. */
export function categoryFilter() {
  const [only, hidden] = [chosenCategory(), new Set(state.hide)];
  return (name) => (only === null || name === only) && !hidden.has(name);
}

export function listQuery() {
  const at = chosenTime();
  // With a time, the service takes undated visits to have just happened. Only check-ins have.
  const time = at && new Date(Date.parse(`${at}Z`) - MONTH_MS).toISOString().slice(0, 16);
  const visited = [...usable(state.visited).map((poi) => (time ? { poi, time } : poi)), ...usable(state.checkin)];
  const spot = state.near ?? state.here;
  return {
    k: LIST_LENGTH,
    unknown: "ignore",
    ...(state.user !== null && { user: state.user }),
    ...((visited.length > 0 || state.user === null) && { visited }),
    ...(at && { at }),
    ...(spot && { near: spot.slice(0, 2) }),
    ...(state.near && { within_km: state.near[2] }),
    ...(chosenCategory() && { category: [state.category] }),
    ...(hiddenCategories().length > 0 && { exclude_category: hiddenCategories() }),
  };
}

async function fetchHistory() {
  const details = async (pois) =>
    (usable(pois).length ? (await post("history", { visited: pois, unknown: "ignore" })).items : []);
  const stored = (user) => post("history", { user }).then(
    ({ items }) => items,
    (error) => (error.status === 404 ? [] : Promise.reject(error)));
  const { user, visited, checkin } = state;
  const [visits, recent] = await Promise.all([user === null ? details(visited) : stored(user), details(checkin)]);
  const checkIns = checkin.flatMap((poi) => recent.filter((place) => place.poi === poi));
  const unknownUser = user !== null && !visits.length;
  const unknownPlaces = visited ? new Set(visited).size - visits.length : 0;
  return { visits, checkIns, unknownUser, unknownPlaces, personal: !unknownUser && visits.length + recent.length > 0 };
}

let cached = {};

/** Return the person's visits and check-ins, fetched once for each person and version of the model. */
export function loadHistory() {
  const key = JSON.stringify([model.loads, state.user, state.visited, state.checkin]);
  if (key !== cached.key) {
    cached = { key, history: fetchHistory() };
    cached.history.catch(() => (cached = {}));
  }
  return cached.history;
}

// What is chosen. It lives in the address's fragment, which browsers send to no server.

import { MEASURES } from "./measures.js";

const LISTS = ["visited", "checkin", "hide"];
const OUR_ENTRY = { ours: true };
const listeners = [];
let midGesture = false;

/** Parse a latitude, a longitude and perhaps a third number. */
function numbers(text, count) {
  const values = (text ?? "").split(",").map(Number.parseFloat);
  const valid = values.length === count && values.every(Number.isFinite) && Math.abs(values[0]) <= 90;
  return valid ? values : null;
}

function read() {
  const given = new URLSearchParams(location.hash.slice(1));
  const oneOf = (key, names) => names.find((name) => name === given.get(key)) ?? null;
  const own = given.has("own") || given.has("visited");
  const circle = numbers(given.get("near"), 3);
  const near = circle?.[2] > 0 ? circle : null;
  const at = given.get("at");
  return {
    user: own ? null : given.get("user"),
    visited: own ? given.getAll("visited") : null,
    checkin: given.getAll("checkin"), // oldest first
    at: /^20\d\d-\d\d-\d\dT\d\d:00$/.test(at) && Date.parse(at) ? at : null, // local time
    here: near ? null : numbers(given.get("here"), 2),
    near, // latitude, longitude and radius in km
    category: given.get("category"),
    hide: given.getAll("hide"),
    place: given.get("place"),
    tab: oneOf("tab", ["flows", "similar"]),
    colour: oneOf("colour", Object.keys(MEASURES)),
    ranking: oneOf("ranking", ["places", "categories"]),
    view: numbers(given.get("view"), 3), // latitude, longitude and zoom
  };
}

function fragment() {
  const pairs = Object.entries(state).filter(([, value]) => value !== null)
    .flatMap(([key, value]) => (LISTS.includes(key) ? value.map((each) => [key, each]) : [[key, value]]));
  if (state.visited) pairs.push(["own", 1]);
  return `#${String(new URLSearchParams(pairs)).replaceAll("%2C", ",").replaceAll("%3A", ":")}`;
}

export const state = read();

/**
 * What led to this state, which decides whether the map may move: a "step" that leaves the view to
 * the page, a "link" with a view from some other screen, or a "return" by Back, Forward or reload.
 */
export let arrival;

function noteArrival({ view }) {
  arrival = history.state?.ours ? "return" : view ? "link" : "step";
}
noteArrival(state);

/** Call the listener, with the keys that changed, whenever one of these does. */
export function watch(keys, listener) {
  listeners.push({ keys, listener });
}

/** Besides the keys of the state there are "model" and "cities" for fresh data, and "retry" for lost requests. */
export function notify(changed) {
  for (const { keys, listener } of listeners) {
    if (keys.some((key) => changed.includes(key))) listener(changed);
  }
}

function assign(changes) {
  const differs = (key) => JSON.stringify(changes[key]) !== JSON.stringify(state[key]);
  const changed = Object.keys(changes).filter(differs);
  Object.assign(state, changes);
  return changed;
}

/** `record` is "push" for a step that Back undoes, "replace" to amend the last one, or "none" mid-drag. */
export function update(changes, record = "push") {
  const changed = assign(changes);
  if (record !== "replace") [arrival, midGesture] = ["step", record === "none"];
  if (!midGesture) history[fragment() === location.hash ? "replaceState" : `${record}State`](OUR_ENTRY, "", fragment());
  notify(changed);
}

addEventListener("hashchange", () => {
  const given = read();
  noteArrival(given);
  midGesture = false;
  notify(assign(given));
});

/** Add a value to one of the state's lists, or remove it if it is there. */
export function toggle(key, value) {
  const others = state[key].filter((each) => each !== value);
  update({ [key]: others.length < state[key].length ? others : [...others, value] });
}

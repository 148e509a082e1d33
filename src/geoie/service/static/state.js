// What is chosen. It lives in the address's fragment, which browsers send to no server.

export const COLOURINGS = ["visitors", "influence", "susceptibility"];
const listeners = [];

function numbers(text, count) {
  const values = (text ?? "").split(",").map(Number.parseFloat);
  const sound = values.length === count && values.every(Number.isFinite) && Math.abs(values[0]) <= 90;
  return sound ? values : null;
}

function read() {
  const given = new URLSearchParams(location.hash.slice(1));
  const own = given.has("own") || given.has("visited");
  const near = numbers(given.get("near"), 3);
  return {
    user: own ? null : given.get("user"),
    visited: own ? given.getAll("visited") : null,
    category: given.get("category"),
    near: near?.[2] > 0 ? near : null, // latitude, longitude and radius in km
    place: given.get("place"),
    tab: given.get("tab") === "flows" ? "flows" : null,
    colour: COLOURINGS.find((name) => name === given.get("colour")) ?? null,
    view: numbers(given.get("view"), 3), // latitude, longitude and zoom
  };
}

function fragment() {
  const { visited, ...single } = state;
  const pairs = Object.entries(single).filter(([, value]) => value !== null);
  if (visited) pairs.push(["own", 1], ...visited.map((poi) => ["visited", poi]));
  return `#${String(new URLSearchParams(pairs)).replaceAll("%2C", ",")}`;
}

export const state = read();

/** Call the listener, with the keys that changed, whenever one of these does. */
export function watch(keys, listener) {
  listeners.push({ keys, listener });
}

function tell(changed) {
  for (const { keys, listener } of listeners) {
    if (keys.some((key) => changed.includes(key))) listener(changed);
  }
}

export const start = () => tell(Object.keys(state));

function adopt(changes) {
  const differs = (key) => JSON.stringify(changes[key]) !== JSON.stringify(state[key]);
  const changed = Object.keys(changes).filter(differs);
  Object.assign(state, changes);
  return changed;
}

/** `record` is "push" for a step that Back undoes, "replace" for a small one, or "none" mid-drag. */
export function update(changes, record = "push") {
  const changed = adopt(changes);
  if (record !== "none" && fragment() !== location.hash) history[`${record}State`](null, "", fragment());
  tell(changed);
}

addEventListener("hashchange", () => tell(adopt(read())));

/** The person, as the API names one. Nobody at all gets the most visited places. */
export const person = () => (state.user === null ? { visited: state.visited ?? [] } : { user: state.user });

export function toggleVisit(poi) {
  const others = state.visited.filter((each) => each !== poi);
  update({ visited: others.length < state.visited.length ? others : [...others, poi] });
}

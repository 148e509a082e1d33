// Loads the model's places, makes the map and connects the parts of the page.

import { get } from "./api.js";
import { setUpCard } from "./card.js";
import { decayChart } from "./decay.js";
import { byId, complain, counted, facts, html, nameOf } from "./dom.js";
import { Dots } from "./dots.js";
import { setUpFinder } from "./finder.js";
import { setUpLists } from "./lists.js";
import { Marks, position } from "./marks.js";
import { setUpNear } from "./near.js";
import { Places } from "./places.js";
import { start, state, toggleVisit, update, watch } from "./state.js";

const CLICK_PIXELS = 14;
const HOVER_PIXELS = 8;
const KEY_PIXELS = 60;

function makeMap(places) {
  const calm = matchMedia("(prefers-reduced-motion: reduce)").matches;
  const zooming = { zoomControl: false, minZoom: 1, maxZoom: 19, zoomSnap: 0.5, zoomAnimation: !calm };
  const map = L.map("map", { ...zooming, fadeAnimation: false });
  map.attributionControl.setPrefix(false);
  L.control.zoom({ position: "bottomright" }).addTo(map);
  L.control.scale({ position: "bottomright", imperial: false }).addTo(map);
  return map.fitBounds(places.bulk(), { maxZoom: 16 });
}

function followView(map, marks) {
  const view = () => [...Object.values(map.getCenter()).map((degrees) => Number(degrees.toFixed(5))), map.getZoom()];
  watch(["view"], () => {
    if (!state.view || String(state.view) === String(view())) return;
    marks.viewIsFromAddress = true;
    map.setView(state.view.slice(0, 2), state.view[2], { animate: false });
  });
  // A link or the Back button says where to look, until the person does something.
  for (const event of ["pointerdown", "keydown", "change"]) {
    addEventListener(event, () => (marks.viewIsFromAddress = false), true);
  }
  map.on("moveend", () => update({ view: view() }, "replace"));
}

function setUpDots(map, places, about) {
  const dots = new Dots(places, map.getZoom());
  const select = byId("colour");
  for (const option of select.options) option.disabled = !(option.value in places.columns);
  select.addEventListener("change", () => update({ colour: select.value }, "replace"));
  watch(["colour", "category"], () => {
    select.value = state.colour in places.columns ? state.colour : "visitors";
    places.category = about.categories.includes(state.category) ? state.category : null;
    dots.paint(select.value);
    dots.addTo(map);
  });
}

function setUpPointing(map, places, choose) {
  const tip = L.tooltip({ direction: "top", offset: [0, -6] });
  const chooseAt = (latlng, pixels) => {
    const place = places.nearest(map, latlng, pixels);
    if (place) choose(place);
    else update({ place: null, tab: null });
  };
  map.on("click", ({ latlng }) => chooseAt(latlng, CLICK_PIXELS));
  map.on("keydown", ({ originalEvent: { key, target } }) => {
    if (key === "Enter" && target === byId("map")) chooseAt(map.getCenter(), KEY_PIXELS);
  });
  map.on("mousemove", ({ latlng, originalEvent: { target, buttons } }) => {
    const place = !buttons && !target.closest(".leaflet-interactive") && places.nearest(map, latlng, HOVER_PIXELS);
    byId("map").classList.toggle("over-place", Boolean(place));
    if (place) tip.setLatLng(position(place)).setContent(html("span", {}, facts(nameOf(place), place.category))).addTo(map);
    else tip.remove();
  });
  map.on("mouseout movestart click", () => tip.remove());
}

/** Streets tell their server where one is looking, so not even a link can turn them on. */
function setUpStreets(map, { url, origin, credit }) {
  const attribution = credit && html("a", { href: credit.link, rel: "noreferrer" }, credit.text).outerHTML;
  const streets = L.tileLayer(url, { className: "streets", maxZoom: 19, referrerPolicy: "origin", attribution });
  const button = byId("streets");
  button.title = `Loads a street map from ${origin}, which then learns where you are looking`;
  streets.on("tileerror", () => map.hasLayer(streets) && complain(`No streets came from ${origin}.`));
  streets.on("tileload remove", () => complain(""));
  button.addEventListener("click", () => {
    if (map.hasLayer(streets)) streets.remove();
    else streets.addTo(map);
    button.setAttribute("aria-pressed", map.hasLayer(streets));
  });
}

function describe(about, places) {
  const drawn = places.size < about.pois ? ` (${places.size.toLocaleString("en")} drawn)` : "";
  byId("about").textContent = facts(counted(about.users, "user"), counted(about.pois, "place") + drawn, about.model);
  byId("decay").hidden = !about.explains;
  byId("lists-only").hidden = about.explains;
  if (about.explains) byId("decay-chart").append(decayChart(about.decay));
}

async function main() {
  const [about, columns, tiles] = await Promise.all([get("model"), get("map/points"), get("map/tiles")]);
  const places = new Places(columns);
  const map = makeMap(places);
  const marks = new Marks(map, places, (place) => open(place));
  describe(about, places);
  setUpDots(map, places, about);
  followView(map, marks);
  const open = setUpCard(about, marks);
  const choose = (place) => (state.visited && !state.visited.includes(place.poi) ? toggleVisit(place.poi) : open(place));
  setUpLists(about, marks, open);
  setUpNear(map);
  setUpPointing(map, places, choose);
  setUpFinder((place) => {
    choose(place);
    if (state.visited) map.panInside(position(place), { padding: [60, 60] });
  });
  setUpStreets(map, tiles);
  start();
}

main().catch((error) => complain(error.message));

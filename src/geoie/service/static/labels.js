// Names on the map: of the places that matter most and of cities, as far as they fit without overlapping.

import { byId, html, nameOf } from "./dom.js";
import { greaterCity } from "./geography.js";
import { marker, position } from "./marks.js";
import { model } from "./model.js";
import { whereTheyAre } from "./moment.js";
import { watch } from "./state.js";
import { coveredAreas } from "./view.js";

const MAX_LETTERS = 28;
const LETTER_WIDTH = 6.2;
const PIXELS_PER_NAME = 45000;
const SUBURB_PIXELS = 24;
// Up to this zoom, cities' names say more than the pins' do.
const COUNTRY_ZOOM = 7;
// Cities are named up to this zoom, and unmarked places beyond it.
const CITY_ZOOM = 11;

const placeOfLabel = new WeakMap();

/** The place whose name an element is, if any. */
export const labelledPlace = (element) => placeOfLabel.get(element);

function shortName(place) {
  const letters = [...nameOf(place)];
  return letters.length > MAX_LETTERS ? `${letters.slice(0, MAX_LETTERS - 1).join("")}…` : nameOf(place);
}

/** The cities or well-visited places in view, the most important first. */
function background(map, count) {
  const bounds = map.getBounds();
  if (map.getZoom() > CITY_ZOOM) return model.places.within(bounds, 6 * count).filter(({ name }) => name);
  const cities = model.cities.filter((city) => bounds.contains(position(city))).slice(0, 20 * count);
  const points = cities.map((city) => map.project(position(city)));
  // A suburb must not lend its name to the greater city beside it.
  return cities.filter((_, at) => points.findIndex((point) => point.distanceTo(points[at]) < SUBURB_PIXELS) === at);
}

function draw(map, marks, layer) {
  const { chosen, picks, linked, checkIns } = marks;
  const box = (place, left, right, half) => {
    const at = map.latLngToContainerPoint(position(place));
    return L.bounds(at.add([left, -half]), at.add([right, half]));
  };
  const large = [...(chosen ? [chosen] : []), ...checkIns, ...picks];
  const taken = [
    ...coveredAreas(),
    ...[...large, ...whereTheyAre(checkIns)].map((place) => box(place, -12, 12, 12)),
    ...linked.map((place) => box(place, -4, 4, 4)),
  ];
  const [screen, named] = [L.bounds([0, 0], map.getSize()), new Set()];

  const usualGap = (place) => (place === chosen ? 21 : large.some(({ poi }) => poi === place.poi) ? 16 : 8);

  function label(place, kind, gap = usualGap(place)) {
    if (named.has(place.poi ?? place)) return false;
    const text = shortName(place);
    const [width, half] = [LETTER_WIDTH * text.length, kind === "strong" ? 8 : 16];
    const sides = { left: box(place, gap, gap + width, half), right: box(place, -gap - width, -gap, half) };
    const awayFromArcs = place.lon < chosen?.lon ? ["right", "left"] : ["left", "right"];
    const free = awayFromArcs.find((at) => screen.contains(sides[at]) && !taken.some((area) => area.overlaps(sides[at])));
    const anchor = free ?? (place === chosen && awayFromArcs[0]); // the chosen place is always named
    if (!anchor) return false;
    taken.push(sides[anchor]);
    named.add(place.poi ?? place);
    const element = html("span", { class: `label ${kind}`, style: { [anchor]: `${gap}px` } }, text);
    if (kind !== "city") placeOfLabel.set(element, place);
    marker(position(place), "", 0, element, { pane: kind === "strong" ? "labels" : "landmarks" }).addTo(layer);
    return true;
  }

  const marked = [...checkIns, ...linked, ...(map.getZoom() > COUNTRY_ZOOM ? picks : [])];
  for (const place of [...(chosen ? [chosen] : []), ...marked]) label(place, "strong");
  let room = Math.max(Math.round((map.getSize().x * map.getSize().y) / PIXELS_PER_NAME), 6);
  for (const place of background(map, room)) {
    // A city's name steps aside for the pins that stand on it.
    if (room && ("poi" in place ? label(place, "") : [8, 18].some((gap) => label(place, "city", gap)))) room--;
  }
}

export function setUpLabels(map, marks) {
  const layer = L.layerGroup().addTo(map);
  const redraw = () => {
    const city = map.getZoom() > CITY_ZOOM && greaterCity(map.getCenter());
    byId("locality").textContent = city ? `Near ${city.name}, ${city.country}` : "";
    draw(map, marks, layer.clearLayers());
  };
  map.on("moveend marks", redraw);
  watch(["model", "cities"], redraw);
}

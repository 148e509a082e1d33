// Finding cities and positions in text, and saying in words where a place is.

import { distance } from "./dom.js";
import { position } from "./marks.js";
import { model } from "./model.js";

const COMPASS = ["north", "north-east", "east", "south-east", "south", "south-west", "west", "north-west"];
const MOST_CITIES = 3;
const GREATER_CITY_METRES = 25000;
const NEAREST_CITY_METRES = 100000;
const POSITION = /^\(?(-?\d+(?:\.\d+)?)°?(?:\s*,\s*|\s+)(-?\d+(?:\.\d+)?)°?\)?$/;

const folded = (text) => text.normalize("NFKD").replace(/[\p{Mn}'’,.]/gu, "").toLowerCase();

/** Read text such as "40.74, -73.99". Two bare whole numbers are more likely part of a name. */
export function parsePosition(text) {
  const [lat, lon] = (text.replaceAll("−", "-").match(POSITION) ?? []).slice(1).map(Number);
  return /[,.]/.test(text) && Math.abs(lat) <= 90 && Math.abs(lon) <= 180 ? { lat, lon } : null;
}

/** The cities whose name, perhaps followed by its country, begins with the text. */
export function findCities(text) {
  const wanted = folded(text);
  if (wanted.length < 3) return [];
  const exact = (city) => Number(folded(city.name) === wanted);
  return model.cities.filter(({ name, country }) => folded(`${name} ${country}`).startsWith(wanted))
    .sort((one, other) => exact(other) - exact(one)).slice(0, MOST_CITIES);
}

/** The city by which a position is best known, which need not be the nearest. Cities come in that order. */
export const greaterCity = (latlng) =>
  model.cities.find((city) => Math.abs(city.lat - latlng.lat) < 1 && latlng.distanceTo(position(city)) < GREATER_CITY_METRES);

function nearestCity(place) {
  const cities = model.cities.filter(({ lat }) => Math.abs(lat - place.lat) < 1);
  const gaps = cities.map((city) => position(city).distanceTo(position(place)));
  return cities[gaps.indexOf(Math.min(...gaps, NEAREST_CITY_METRES))];
}

/** Words such as "120 m north of Times Square", which tell the branches of a chain apart. */
export function whereabouts(place) {
  const anchor = model.places.landmarkNear(place) ?? nearestCity(place);
  if (!anchor) return `at ${place.lat.toFixed(4)}, ${place.lon.toFixed(4)}`;
  const km = position(anchor).distanceTo(position(place)) / 1000;
  const angle = Math.atan2((place.lon - anchor.lon) * Math.cos((place.lat * Math.PI) / 180), place.lat - anchor.lat);
  return km < 0.01 ? `at ${anchor.name}` : `${distance(km)} ${COMPASS.at(Math.round((4 * angle) / Math.PI))} of ${anchor.name}`;
}

// The part of the world that the map shows. The address keeps it, so that Back restores it.

import { byId } from "./dom.js";
import { position } from "./marks.js";
import { model } from "./model.js";
import { state, update, watch } from "./state.js";

// A place this many times further from the middle than the median place is left out of a frame,
// unless it is in the same city.
const OUTLIER_FACTOR = 5;
const CITY_METRES = 25000;
const OUTLIER_SHARE = 0.08;
const EDGE_PIXELS = 12;

const median = (values) => values.toSorted((one, other) => one - other)[values.length >> 1];

function areaOnMap(element) {
  const [{ x, y }, { left, top, right, bottom }] = [byId("map"), element].map((each) => each.getBoundingClientRect());
  return L.bounds([left - x, top - y], [right - x, bottom - y]);
}

/** The areas of the map, in pixels, that panels cover. */
export const coveredAreas = () =>
  [...document.querySelectorAll("#find, #locality, #legend, #card:not([hidden]), .leaflet-control")].map(areaOnMap);

export class View {
  constructor() {
    const zoomAnimation = !matchMedia("(prefers-reduced-motion: reduce)").matches;
    const map = L.map("map", { zoomControl: false, minZoom: 0, maxZoom: 19, zoomSnap: 0.5, zoomAnimation, fadeAnimation: false });
    this.map = map;
    map.attributionControl.setPrefix(false);
    L.control.zoom({ position: "bottomright" }).addTo(map);
    L.control.scale({ position: "bottomright", imperial: false }).addTo(map);
    map.fitBounds(model.places.bounds(OUTLIER_SHARE), { maxZoom: 16 });

    const current = () => [...Object.values(map.getCenter()).map((degrees) => Number(degrees.toFixed(5))), map.getZoom()];
    const record = () => update({ view: current() }, "replace");
    map.on("moveend", record);
    watch(["view"], () => {
      if (!state.view) record();
      else if (String(state.view) !== String(current())) map.setView(state.view.slice(0, 2), state.view[2], { animate: false });
    });
    byId("show-all").addEventListener("click", () => this.showAll());
  }

  /** Move as a step of its own, which Back undoes. */
  goTo({ lat, lon }, zoom) {
    update({ view: [lat, lon, zoom] });
  }

  showAll() {
    const bounds = model.places.bounds();
    const zoom = Math.min(this.map.getBoundsZoom(bounds, false, L.point(40, 40)), 16);
    const [one, other] = [bounds.getSouthWest(), bounds.getNorthEast()].map((corner) => this.map.project(corner, zoom));
    const { lat, lng } = this.map.unproject(one.add(other).divideBy(2), zoom);
    update({ view: [lat, lng, zoom], place: null, tab: null });
  }

  /** Whether a place is on screen and not under a panel. */
  shows(place) {
    const [point, edge] = [this.map.latLngToContainerPoint(position(place)), L.point(EDGE_PIXELS, EDGE_PIXELS)];
    return L.bounds(edge, this.map.getSize().subtract(edge)).contains(point) && !coveredAreas().some((area) => area.contains(point));
  }

  /** Pan to a place, unless it can be seen already. */
  reveal(place) {
    if (!this.shows(place)) this.frame([place], place, this.map.getZoom());
  }

  /** Fit places, but for outliers, into the part of the map that the card leaves free. */
  frame(wanted, middle = null, maxZoom = 17) {
    if (!wanted.length) return;
    middle ??= { lat: median(wanted.map(({ lat }) => lat)), lon: median(wanted.map(({ lon }) => lon)) };
    const gaps = wanted.map((place) => position(place).distanceTo(position(middle)));
    const furthest = Math.max(OUTLIER_FACTOR * median(gaps), CITY_METRES);
    const places = wanted.filter((_, at) => gaps[at] <= furthest);
    const [size, card, legend] = [this.map.getSize(), ...["card", "legend"].map(byId).map(areaOnMap)];
    const margin = Math.min(size.x, size.y) / 12;
    this.map.fitBounds(L.latLngBounds(places.map(position)), {
      paddingTopLeft: [margin, Math.max(margin, areaOnMap(byId("find")).max.y + 28)],
      paddingBottomRight: [margin + (card.min.x > 0 ? size.x - card.min.x : 32), Math.max(margin, size.y - legend.min.y + 16, 56)],
      maxZoom,
      animate: false, // a glide would outlast Back, and then overwrite the view that it restored
    });
  }
}

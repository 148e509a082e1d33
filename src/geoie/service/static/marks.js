// What is drawn over the dots: visits, numbered pins and arcs.

import { byId, html, nameOf } from "./dom.js";

const BOW = 0.3;
const SHORTEST_WITH_ARROW = 56;
const MOST_VISITS_DRAWN = 2000;
const CHOSEN_Z_INDEX = 2000;

export const position = (place) => L.latLng(place.lat, place.lon);

export function marker(latlng, className, size, content, options = {}) {
  const icon = L.divIcon({ className, iconSize: [size, size], html: content ?? "" });
  return L.marker(latlng, { icon, interactive: false, keyboard: false, ...options });
}

/** A curve from a start, a control point and an end. Many short lines would wobble, as Leaflet rounds each. */
const Curve = L.Polyline.extend({
  _updatePath() {
    const [start, control, end] = this.getLatLngs().map((latlng) => this._map.latLngToLayerPoint(latlng));
    this.getElement().setAttribute("d", `M${start.x},${start.y}Q${control.x},${control.y} ${end.x},${end.y}`);
  },
});

/** The map fires "marks" whenever these change, for the labels to follow. */
export class Marks {
  /** `choose` is called with a place whose mark is clicked. */
  constructor(map, choose) {
    Object.assign(this, { map, choose, picks: [], pins: [], checkIns: [], links: [], linked: [], chosen: null });
    map.createPane("landmarks").style.zIndex = 350;
    map.createPane("labels").style.zIndex = 450;
    this.layers = Object.fromEntries(["visits", "picks", "links"].map((name) => [name, L.layerGroup().addTo(map)]));
    map.on("zoomend", () => this.showLinks(this.chosen, this.links));
  }

  isListed(poi) {
    return this.picks.some((pick) => pick.poi === poi);
  }

  clickable(layer, place) {
    const tip = () => html("span", {}, nameOf(place));
    return layer.bindTooltip(tip, { direction: "top", offset: [0, -8] }).on("click", () => this.choose(place));
  }

  dot(place, classes, radius) {
    const options = { radius, className: `dot ${classes}`, bubblingMouseEvents: false };
    // The lists offer the same places, so Tab need not stop at each dot.
    return this.clickable(L.circleMarker(position(place), options), place)
      .on("add", ({ target }) => target.getElement().setAttribute("tabindex", -1));
  }

  showVisits(visits, checkIns) {
    this.checkIns = checkIns;
    const layer = this.layers.visits.clearLayers();
    const radius = visits.length > 150 ? 3.5 : 5;
    for (const visit of visits.slice(0, MOST_VISITS_DRAWN)) this.dot(visit, "past tone-visit", radius).addTo(layer);
    for (const place of checkIns) {
      const options = { interactive: true, zIndexOffset: CHOSEN_Z_INDEX - 500 };
      this.clickable(marker(position(place), "check-in", 22, "", options), place).addTo(layer);
    }
  }

  showPicks(picks) {
    this.picks = picks;
    const layer = this.layers.picks.clearLayers();
    this.pins = picks.map((pick) => {
      const pin = marker(position(pick), "pin", 24, html("span", {}, String(pick.rank)), { interactive: true, riseOnHover: true });
      return this.clickable(pin, pick).addTo(layer);
    });
    this.restack();
  }

  /** Put better ranks above worse ones, and the chosen pin above all. */
  restack() {
    this.picks.forEach(({ poi, rank }, at) =>
      this.pins[at].setZIndexOffset(poi === this.chosen?.poi ? CHOSEN_Z_INDEX : 1000 - 40 * rank));
    this.map.fire("marks");
  }

  /**
   * Ring the chosen place. A link has another `place` and a `tone`. With a `weight`, up to 1, it is
   * drawn as an arc, which points to the chosen place unless it is `outward`. See `arc` for its style.
   */
  showLinks(chosen, links) {
    Object.assign(this, { chosen, links, linked: links.map((link) => link.place) });
    byId("map").classList.toggle("linked", links.length > 0);
    const layer = this.layers.links.clearLayers();
    if (chosen) marker(position(chosen), "halo", 34, "", { zIndexOffset: CHOSEN_Z_INDEX - 1 }).addTo(layer);
    for (const link of links.filter((each) => "weight" in each).reverse()) {
      const [from, to] = (link.outward ? [chosen, link.place] : [link.place, chosen]).map(position);
      this.arc(from, to, link);
    }
    for (const { place, tone } of links) this.dot(place, `tone-${tone}`, 5).addTo(layer);
    this.restack();
  }

  /** It always bows to the same side of its direction, so there and back do not overlap. */
  arc(from, to, { tone, weight, dashed = false, arrow = true }) {
    const width = 1 + 4.5 * weight;
    const [start, end] = [from, to].map((latlng) => this.map.project(latlng, 0));
    const span = end.subtract(start);
    const bowed = (by) => this.map.unproject(start.add(span.divideBy(2)).add([by * span.y, -by * span.x]), 0);
    const options = { className: `arc tone-${tone}`, weight: width, dashArray: dashed ? "2 9" : null, interactive: false };
    new Curve([from, bowed(BOW), to], options).addTo(this.layers.links);
    if (!arrow || start.distanceTo(end) * 2 ** this.map.getZoom() < SHORTEST_WITH_ARROW) return;
    const head = html("i", { style: { rotate: `${Math.atan2(span.y, span.x)}rad` } });
    marker(bowed(BOW / 2), `arrow tone-${tone}`, 7 + 1.6 * width, head, { pane: "labels" }).addTo(this.layers.links);
  }
}

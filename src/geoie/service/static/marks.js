// What is drawn over the dots: visits, recommendations, arcs and names.

import { byId, html, nameOf } from "./dom.js";

const BOW = 0.3;
const SHORTEST_WITH_ARROW = 56;
const MOST_VISITS_DRAWN = 2000;
const STRAY_FACTOR = 5;
const LABEL_LETTERS = 28;
const LETTER_WIDTH = 6.2;

export const position = (place) => L.latLng(place.lat, place.lon);
const median = (values) => values.toSorted((one, other) => one - other)[values.length >> 1];

function areaOnMap(id) {
  const [{ x, y }, { left, top, right, bottom }] = ["map", id].map((each) => byId(each).getBoundingClientRect());
  return L.bounds([left - x, top - y], [right - x, bottom - y]);
}

function marker(latlng, className, size, content, options = {}) {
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

export class Marks {
  /** `choose` is called with a place whose mark is clicked. */
  constructor(map, places, choose) {
    Object.assign(this, { map, places, choose, picks: [], links: [], linked: [], chosen: null, viewIsFromAddress: false });
    map.createPane("landmarks").style.zIndex = 350;
    map.createPane("labels").style.zIndex = 450;
    this.layers = Object.fromEntries(
      ["visits", "picks", "links", "labels"].map((name) => [name, L.layerGroup().addTo(map)]));
    map.on("zoomend", () => this.showLinks(this.chosen, this.links));
    map.on("moveend", () => this.drawLabels());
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

  showVisits(visits) {
    const layer = this.layers.visits.clearLayers();
    const radius = visits.length > 150 ? 3.5 : 5;
    for (const visit of visits.slice(0, MOST_VISITS_DRAWN)) this.dot(visit, "past tone-visit", radius).addTo(layer);
  }

  showPicks(picks) {
    this.picks = picks;
    const layer = this.layers.picks.clearLayers();
    for (const pick of picks) {
      const options = { interactive: true, riseOnHover: true, zIndexOffset: 1000 - 40 * pick.rank };
      const pin = marker(position(pick), "pin", 24, html("span", {}, String(pick.rank)), options);
      this.clickable(pin, pick).addTo(layer);
    }
    this.drawLabels();
  }

  /** Ring the chosen place. A link has another `place`, a `tone`, a `weight` up to 1 and may be `outward`. */
  showLinks(chosen, links) {
    Object.assign(this, { chosen, links });
    byId("map").classList.toggle("linked", links.length > 0);
    this.linked = links.map((link) => link.place);
    const layer = this.layers.links.clearLayers();
    if (chosen) marker(position(chosen), "halo", 34).addTo(layer);
    for (const { place, tone, weight, outward } of links.toReversed()) {
      const [from, to] = (outward ? [chosen, place] : [place, chosen]).map(position);
      this.arc(from, to, tone, 1 + 4.5 * weight);
    }
    for (const { place, tone } of links) this.dot(place, `tone-${tone}`, 5).addTo(layer);
    this.drawLabels();
  }

  /** It always bows to the same side of its direction, so there and back do not overlap. */
  arc(from, to, tone, width) {
    const [start, end] = [from, to].map((latlng) => this.map.project(latlng, 0));
    const span = end.subtract(start);
    const bowed = (by) => this.map.unproject(start.add(span.divideBy(2)).add([by * span.y, -by * span.x]), 0);
    const options = { className: `arc tone-${tone}`, weight: width, interactive: false };
    new Curve([from, bowed(BOW), to], options).addTo(this.layers.links);
    if (start.distanceTo(end) * 2 ** this.map.getZoom() < SHORTEST_WITH_ARROW) return;
    const head = html("i", { style: { rotate: `${Math.atan2(span.y, span.x)}rad` } });
    marker(bowed(BOW / 2), `arrow tone-${tone}`, 7 + 1.6 * width, head, { pane: "labels" }).addTo(this.layers.links);
  }

  /** Name the places that matter most, as far as the names fit without overlapping. */
  drawLabels() {
    const { map, picks } = this;
    const layer = this.layers.labels.clearLayers();
    const spot = (place) => map.latLngToContainerPoint(position(place));
    const box = (at, left, right, half) => L.bounds(at.add([left, -half]), at.add([right, half]));
    const ringed = this.chosen ? [this.chosen] : [];
    const taken = [...ringed, ...picks].map((place) => box(spot(place), -12, 12, 12));
    taken.push(...["finder", "legend", "card"].map(areaOnMap));
    taken.push(...this.linked.map((place) => box(spot(place), -4, 4, 4)));
    const strong = [...ringed, ...this.linked, ...picks];
    const named = new Set();
    const view = L.bounds([0, 0], map.getSize());
    const room = this.places.columns.name ? Math.round((map.getSize().x * map.getSize().y) / 45000) : 0;
    for (const place of [...strong, ...this.places.within(map.getBounds(), room * 6)]) {
      const isStrong = strong.includes(place);
      if (named.has(place.poi) || !(isStrong || (place.name && named.size < room))) continue;
      const letters = [...nameOf(place)];
      const text = letters.length > LABEL_LETTERS ? `${letters.slice(0, LABEL_LETTERS - 1).join("")}…` : nameOf(place);
      const gap = place === this.chosen ? 21 : picks.some((pick) => pick.poi === place.poi) ? 16 : 8;
      const width = LETTER_WIDTH * Math.min(letters.length, LABEL_LETTERS);
      const half = isStrong ? 8 : 18;
      const sides = [box(spot(place), gap, gap + width, half), box(spot(place), -gap - width, -gap, half)];
      const awayFromArcs = place.lon < this.chosen?.lon ? [1, 0] : [0, 1];
      const free = awayFromArcs.find((at) => view.contains(sides[at]) && !taken.some((area) => area.overlaps(sides[at])));
      const side = free ?? (place === this.chosen ? awayFromArcs[0] : undefined); // the chosen place is always named
      if (side === undefined) continue;
      taken.push(sides[side]);
      named.add(place.poi);
      const style = { position: "absolute", top: "-8px", [side ? "right" : "left"]: `${gap}px` };
      const label = html("span", { class: isStrong ? "label strong" : "label", style }, text);
      marker(position(place), "", 0, label, { pane: isStrong ? "labels" : "landmarks" }).addTo(layer);
    }
  }

  /** Bring places, but for strays, into the part of the map that the card leaves free. */
  frame(wanted) {
    if (!wanted.length) return;
    const middle = this.chosen ?? { lat: median(wanted.map(({ lat }) => lat)), lon: median(wanted.map(({ lon }) => lon)) };
    const gaps = wanted.map((place) => position(place).distanceTo(position(middle)));
    const furthest = STRAY_FACTOR * median(gaps);
    const places = wanted.filter((_, at) => gaps[at] <= furthest);
    const [size, card] = [this.map.getSize(), areaOnMap("card")];
    const covered = card.min.x > 0 ? size.x - card.min.x : 0;
    const margin = Math.min(size.x, size.y) / 10;
    this.map.fitBounds(L.latLngBounds(places.map(position)), {
      paddingTopLeft: [margin, margin + 12],
      paddingBottomRight: [margin + covered, margin + 24],
      maxZoom: 17,
    });
  }
}

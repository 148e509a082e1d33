// What is drawn over the dots: visits, recommendations, arcs and names.

import { byId, html, nameOf } from "./dom.js";

const ARC_STEPS = 32;
const MOST_VISITS_DRAWN = 2000;
const STRAY_FACTOR = 3;
const LABEL_LETTERS = 28;
const LETTER_WIDTH = 6.2;

export const position = (place) => L.latLng(place.lat, place.lon);

function marker(latlng, className, size, content, options = {}) {
  const icon = L.divIcon({ className, iconSize: [size, size], html: content ?? "" });
  return L.marker(latlng, { icon, interactive: false, keyboard: false, ...options });
}

export class Marks {
  /** `choose` is called with a place whose mark is clicked. */
  constructor(map, places, choose) {
    Object.assign(this, { map, places, choose, picks: [], linked: [], chosen: null, viewIsFromAddress: false });
    map.createPane("labels").style.zIndex = 450;
    this.layers = Object.fromEntries(
      ["visits", "picks", "links", "labels"].map((name) => [name, L.layerGroup().addTo(map)]));
    map.on("moveend", () => this.drawLabels());
  }

  clickable(layer, place) {
    const tip = () => html("span", {}, nameOf(place));
    return layer.bindTooltip(tip, { direction: "top", offset: [0, -8] }).on("click", () => this.choose(place));
  }

  dot(place, tone, radius) {
    const options = { radius, className: `dot tone-${tone}`, bubblingMouseEvents: false };
    return this.clickable(L.circleMarker(position(place), options), place);
  }

  showVisits(visits) {
    const layer = this.layers.visits.clearLayers();
    const radius = visits.length > 150 ? 3.5 : 5;
    for (const visit of visits.slice(0, MOST_VISITS_DRAWN)) this.dot(visit, "visit", radius).addTo(layer);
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
    this.chosen = chosen;
    this.linked = links.map((link) => link.place);
    const layer = this.layers.links.clearLayers();
    if (chosen) marker(position(chosen), "halo", 34).addTo(layer);
    for (const { place, tone, weight, outward } of links.toReversed()) {
      const [from, to] = (outward ? [chosen, place] : [place, chosen]).map(position);
      this.arc(from, to, tone, 1 + 4.5 * weight);
    }
    for (const { place, tone } of links) this.dot(place, tone, 5).addTo(layer);
    this.drawLabels();
  }

  /** It always bows to the same side of its direction, so there and back do not overlap. */
  arc(from, to, tone, width) {
    const [start, end] = [from, to].map((latlng) => this.map.project(latlng, 0));
    const span = end.subtract(start);
    if (!span.x && !span.y) return;
    const bow = L.point(span.y, -span.x).multiplyBy(0.6);
    const along = (share) =>
      this.map.unproject(start.add(span.multiplyBy(share)).add(bow.multiplyBy(share * (1 - share))), 0);
    const points = Array.from({ length: ARC_STEPS + 1 }, (_, step) => along(step / ARC_STEPS));
    const options = { className: `arc tone-${tone}`, weight: width, smoothFactor: 0, interactive: false };
    L.polyline(points, options).addTo(this.layers.links);
    const head = html("i", { style: { rotate: `${Math.atan2(span.y, span.x)}rad` } });
    marker(along(0.5), `arrow tone-${tone}`, 7 + 1.6 * width, head, { pane: "labels" }).addTo(this.layers.links);
  }

  /** Name the places that matter most, as far as the names fit without overlapping. */
  drawLabels() {
    const { map, picks } = this;
    const layer = this.layers.labels.clearLayers();
    const spot = (place) => map.latLngToContainerPoint(position(place));
    const box = (at, left, right, half) => L.bounds(at.add([left, -half]), at.add([right, half]));
    const ringed = this.chosen ? [this.chosen] : [];
    const taken = [...ringed, ...picks].map((place) => box(spot(place), -12, 12, 12));
    taken.push(...this.linked.map((place) => box(spot(place), -4, 4, 4)));
    const strong = [...ringed, ...this.linked, ...picks];
    const named = new Set();
    const room = this.places.columns.name ? Math.round((map.getSize().x * map.getSize().y) / 45000) : 0;
    for (const place of [...strong, ...this.places.within(map.getBounds(), room * 6)]) {
      const isStrong = strong.includes(place);
      if (named.has(place.poi) || !(isStrong || (place.name && named.size < room))) continue;
      const letters = [...nameOf(place)];
      const text = letters.length > LABEL_LETTERS ? `${letters.slice(0, LABEL_LETTERS - 1).join("")}…` : nameOf(place);
      const gap = place === this.chosen ? 21 : picks.some((pick) => pick.poi === place.poi) ? 16 : 8;
      const width = LETTER_WIDTH * Math.min(letters.length, LABEL_LETTERS);
      const half = isStrong ? 7 : 18;
      const sides = [box(spot(place), gap, gap + width, half), box(spot(place), -gap - width, -gap, half)];
      const side = sides.findIndex((area) => !taken.some((other) => other.overlaps(area)));
      if (side < 0) continue;
      taken.push(sides[side]);
      named.add(place.poi);
      const style = { position: "absolute", top: "-8px", [side ? "right" : "left"]: `${gap}px` };
      const label = html("span", { class: isStrong ? "label strong" : "label", style }, text);
      marker(position(place), "", 0, label, { pane: "labels" }).addTo(layer);
    }
  }

  /** Bring places into the part of the map that the card leaves free, with all but stray `others`. */
  frame(needed, others) {
    if (!needed.length) return;
    const gaps = others.map((place) => position(place).distanceTo(position(needed[0])));
    const usual = gaps.toSorted((one, other) => one - other)[gaps.length >> 1];
    const places = [...needed, ...others.filter((_, at) => gaps[at] <= STRAY_FACTOR * usual)];
    const [whole, card] = ["map", "card"].map((id) => byId(id).getBoundingClientRect());
    const covered = card.width && card.left > whole.left && card.top < whole.bottom ? whole.right - card.left : 0;
    const margin = Math.min(whole.width, whole.height) / 8;
    this.map.fitBounds(L.latLngBounds(places.map(position)), {
      paddingTopLeft: [margin, margin + 12],
      paddingBottomRight: [margin + covered, margin + 24],
      maxZoom: 17,
    });
  }
}

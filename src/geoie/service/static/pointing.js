// Choosing a place on the map with the pointer or the keyboard.

import { byId, facts, html, kindOf, nameOf } from "./dom.js";
import { labelledPlace } from "./labels.js";
import { position } from "./marks.js";
import { model } from "./model.js";
import { state, update } from "./state.js";

const CLICK_PIXELS = 14;
const HOVER_PIXELS = 8;
const KEY_PIXELS = 60;
const DOUBLE_CLICK_MS = 280;

export function setUpPointing(map, choose) {
  const tip = L.tooltip({ direction: "top", offset: [0, -6] });
  const chooseOrClose = (place) => (place ? choose(place) : update({ place: null, tab: null }));
  const placeAt = ({ latlng, originalEvent: { target } }, pixels) =>
    labelledPlace(target) ?? model.places.nearest(map, latlng, pixels);

  // A click waits to see whether it begins a double click, which only zooms. A slow one is undone.
  let [waiting, before] = [[], {}];
  byId("map").addEventListener("click", ({ detail }) => {
    if (detail < 2) before = { visited: state.visited, place: state.place, tab: state.tab };
  }, true);
  map.on("click", (event) => {
    waiting = [waiting.at(-1), setTimeout(chooseOrClose, DOUBLE_CLICK_MS, placeAt(event, CLICK_PIXELS))];
  });
  map.on("dblclick", () => {
    waiting.forEach(clearTimeout);
    update(before, "replace");
  });

  map.on("keydown", ({ originalEvent: { key, target } }) => {
    if (key === "Enter" && target === byId("map")) chooseOrClose(model.places.nearest(map, map.getCenter(), KEY_PIXELS));
  });
  map.on("mousemove", (event) => {
    const { target, buttons } = event.originalEvent;
    const place = !buttons && !target.closest(".leaflet-interactive") && placeAt(event, HOVER_PIXELS);
    byId("map").classList.toggle("over-place", Boolean(place));
    if (place) tip.setLatLng(position(place)).setContent(html("span", {}, facts(nameOf(place), kindOf(place)))).addTo(map);
    else tip.remove();
  });
  map.on("mouseout movestart click", () => tip.remove());
}

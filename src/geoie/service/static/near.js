// The "near here" circle, moved by its centre and sized by its edge or the slider.

import { byId, distance } from "./dom.js";
import { state, update, watch } from "./state.js";

const KEY_STEP_PIXELS = 24;
const STEPS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const KM_PER_DEGREE = 111.195;

function move(centre, km, record) {
  const { lat, lng } = centre.wrap();
  const radius = Math.min(Math.max(km, 0.05), 5000);
  update({ near: [lat.toFixed(5), lng.toFixed(5), radius.toPrecision(3)].map(Number) }, record);
}

function handle(name, size, options) {
  const icon = L.divIcon({ className: `handle ${name}`, iconSize: [size, size] });
  return L.marker([0, 0], { icon, draggable: true, zIndexOffset: 3000, ...options });
}

export function setUpNear(map) {
  const circle = L.circle([0, 0], { radius: 1, className: "reach", interactive: false });
  const centre = handle("centre", 24, { title: "Near here: drag, or use the arrow keys", autoPan: true });
  const edge = handle("edge", 14, { title: "Drag to change the radius", keyboard: false });
  const group = L.layerGroup([circle, centre, edge]);
  const here = () => L.latLng(state.near[0], state.near[1]);

  for (const [event, record] of [["drag", "none"], ["dragend", "push"]]) {
    centre.on(event, () => move(centre.getLatLng(), state.near[2], record));
    edge.on(event, () => move(here(), here().distanceTo(edge.getLatLng()) / 1000, record));
  }
  centre.on("keydown", ({ originalEvent: event }) => {
    if (!STEPS[event.key]) return;
    L.DomEvent.stop(event);
    const step = L.point(STEPS[event.key]).multiplyBy(KEY_STEP_PIXELS);
    move(map.unproject(map.project(here()).add(step)), state.near[2], "replace");
    map.panInside(here(), { padding: [40, 40] });
  });
  for (const [event, record] of [["input", "none"], ["change", "replace"]]) {
    byId("radius").addEventListener(event, ({ target }) => move(here(), 10 ** target.valueAsNumber, record));
  }
  byId("near").addEventListener("click", () => {
    if (state.near) return update({ near: null });
    const pixels = Math.min(map.getSize().x, map.getSize().y) / 4;
    const rim = map.containerPointToLatLng(map.getSize().divideBy(2).add([pixels, 0]));
    move(map.getCenter(), Number((map.getCenter().distanceTo(rim) / 1000).toPrecision(2)), "push");
  });

  watch(["near"], () => {
    byId("near").setAttribute("aria-pressed", Boolean(state.near));
    byId("radius-line").hidden = !state.near;
    if (!state.near) return group.remove();
    const [lat, lon, km] = state.near;
    circle.setLatLng(here()).setRadius(1000 * km);
    centre.setLatLng(here());
    edge.setLatLng([lat, lon + km / KM_PER_DEGREE / Math.cos((lat * Math.PI) / 180)]);
    group.addTo(map);
    byId("radius").value = Math.log10(km);
    byId("radius").setAttribute("aria-valuetext", distance(km));
    byId("radius-text").textContent = distance(km);
  });
}

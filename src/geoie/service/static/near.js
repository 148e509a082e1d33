// The "near here" circle, moved by its centre and sized by its edge or the slider.

import { byId, distance } from "./dom.js";
import { handle, movableHandle, onSlide, rounded } from "./handles.js";
import { state, update, watch } from "./state.js";

const KM_PER_DEGREE = 111.195;

function move(centre, km, record) {
  const radius = Math.min(Math.max(km, 0.05), 5000);
  update({ near: [...rounded(centre), Number(radius.toPrecision(3))], here: null }, record);
}

export function setUpNear(map) {
  const circle = L.circle([0, 0], { radius: 1, className: "reach", interactive: false });
  const centre = movableHandle(map, "centre", "Near here", (to, record) => move(to, state.near[2], record));
  const edge = handle("edge", 14, { title: "Drag to change the radius", keyboard: false });
  const group = L.layerGroup([circle, centre, edge]);
  const here = () => L.latLng(state.near[0], state.near[1]);

  for (const [event, record] of [["drag", "none"], ["dragend", "push"]]) {
    edge.on(event, () => move(here(), here().distanceTo(edge.getLatLng()) / 1000, record));
  }
  onSlide(byId("radius"), (value, record) => move(here(), 10 ** value, record));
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

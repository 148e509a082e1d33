// Controls that are dragged. The list follows during the drag, and Back undoes the drag as a whole.

const KEY_STEP_PIXELS = 24;
const STEPS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

/** A position as the state holds it, to about a metre. */
export function rounded(latlng) {
  const { lat, lng } = latlng.wrap();
  return [lat, lng].map((degrees) => Number(degrees.toFixed(5)));
}

export function handle(name, size, options) {
  const icon = L.divIcon({ className: `handle ${name}`, iconSize: [size, size] });
  return L.marker([0, 0], { icon, draggable: true, zIndexOffset: 3000, ...options });
}

/** A handle for the pointer and the arrow keys. `move` gets its position, and how to record that. */
export function movableHandle(map, name, title, move) {
  const marker = handle(name, 22, { title: `${title}: drag, or use the arrow keys`, autoPan: true });
  marker.on("drag", () => move(marker.getLatLng(), "none"));
  marker.on("dragend", () => move(marker.getLatLng(), "push"));
  return marker.on("keydown", ({ originalEvent: event }) => {
    if (!STEPS[event.key]) return;
    L.DomEvent.stop(event);
    const step = L.point(STEPS[event.key]).multiplyBy(KEY_STEP_PIXELS);
    move(map.unproject(map.project(marker.getLatLng()).add(step)), event.repeat ? "replace" : "push");
    map.panInside(marker.getLatLng(), { padding: [40, 40] });
  });
}

export function onSlide(slider, move) {
  slider.addEventListener("input", () => move(slider.valueAsNumber, "none"));
  // A slider that is let go where it began sends no change event, but the drag is over all the same.
  for (const event of ["change", "pointerup"]) slider.addEventListener(event, () => move(slider.valueAsNumber, "push"));
}

// What lies under the dots: coastlines from the service, or streets from a tile server.

import { get, latest } from "./api.js";
import { byId, html } from "./dom.js";
import { model } from "./model.js";
import { clearNotice, showNotice } from "./notice.js";
import { notify, watch } from "./state.js";

// The coastlines are right to about a kilometre. Any closer, they would put places in the water.
const COAST_ZOOM = 11;
const CREDITS = [
  { text: "Coasts: GSHHG", link: "https://www.soest.hawaii.edu/pwessel/gshhg/" },
  { text: "Cities: GeoNames, CC BY 4.0", link: "https://www.geonames.org/" },
];

const creditMarkup = ({ text, link }) => html("a", { href: link, rel: "noreferrer" }, text).outerHTML;

function streetLayer({ url, origin, credit }) {
  const attribution = credit && creditMarkup(credit);
  return L.tileLayer(url, { className: "streets", maxZoom: 19, referrerPolicy: "origin", attribution })
    .on("tileerror", ({ target }) => target._map && showNotice({ message: `No streets came from ${origin}.` }))
    .on("tileload remove", clearNotice);
}

export function setUpBackground(map, tiles) {
  map.createPane("land").style.zIndex = 150;
  map.attributionControl.addAttribution(CREDITS.map(creditMarkup).join(" · "));
  const style = { color: "#2c3b52", weight: 1, fillColor: "#131c29", fillOpacity: 1 };
  const land = L.polygon([], { ...style, renderer: L.canvas({ pane: "land", padding: 0.3 }), interactive: false });
  const [streets, button] = [streetLayer(tiles), byId("streets")];
  const showLand = () => (map.getZoom() <= COAST_ZOOM && !map.hasLayer(streets) ? land.addTo(map) : land.remove());
  map.on("zoomend", showLand);

  // Streets tell their server where one is looking, so not even a link can turn them on.
  button.title = `Loads a street map from ${tiles.origin}, which then learns where you are looking`;
  button.addEventListener("click", () => {
    if (map.hasLayer(streets)) streets.remove();
    else streets.addTo(map);
    button.setAttribute("aria-pressed", map.hasLayer(streets));
    showLand();
  });

  const refresh = latest(() => get("map/basemap"), (basemap) => {
    land.setLatLngs(basemap.land);
    showLand();
    model.cities = basemap.cities;
    notify(["cities"]);
  }, showNotice);
  watch(["model"], refresh);
  watch(["retry"], () => model.cities.length || refresh());
}

// The search box, for places, cities and positions.

import { latest, post } from "./api.js";
import { byId, counted, facts, html, kindOf, nameOf, row } from "./dom.js";
import { findCities, parsePosition, whereabouts } from "./geography.js";
import { marker, position } from "./marks.js";
import { showNotice } from "./notice.js";
import { watch } from "./state.js";

const FIRST_PAGE = 8;
const NEXT_PAGE = 24;
const MOST_RESULTS = 999;
const CITY_ZOOM = 12;
const POSITION_ZOOM = 15;

export function setUpSearch(view, choose) {
  const [box, input, found] = ["search", "find", "found"].map(byId);
  const ring = marker([0, 0], "halo found", 26);
  let entered = false; // Enter was pressed before the results for the text had come

  function dismiss() {
    found.hidden = true;
    ring.remove();
  }

  function result(target, words, go) {
    const onclick = () => {
      input.value = "";
      input.focus();
      dismiss();
      go();
    };
    const item = row({ ...words, onclick });
    for (const event of ["pointerenter", "focusin"]) {
      item.addEventListener(event, () => ring.setLatLng(position(target)).addTo(view.map));
    }
    return item;
  }

  const placeRow = (place) => result(place, {
    title: nameOf(place),
    detail: facts(place.closed && "closed", kindOf(place), counted(place.visitors, "visitor")),
    below: html("small", {}, whereabouts(place)),
  }, () => choose(place));

  const cityRow = (city) => result(city, {
    title: `${city.name}, ${city.country}`,
    detail: `City · ${counted(city.pois, "place")} nearby`,
  }, () => view.goTo(city, CITY_ZOOM));

  const positionRow = (spot) => result(spot, { title: `${spot.lat}, ${spot.lon}`, detail: "Position" }, () => {
    view.goTo(spot, POSITION_ZOOM);
    ring.setLatLng(position(spot)).addTo(view.map);
  });

  function show({ items }, text, count, firstNew) {
    const [spot, cities] = [parsePosition(text), findCities(text)];
    const more = items.length > count && count < MOST_RESULTS;
    const showMore = () => search(text, Math.min(count + NEXT_PAGE, MOST_RESULTS), found.children.length - 1);
    const rows = [
      spot && positionRow(spot),
      ...cities.filter(({ pois }) => pois).map(cityRow),
      ...items.slice(0, count).map(placeRow),
      ...cities.filter(({ pois }) => !pois).map(cityRow),
      more && row({ title: "Show more", tone: "more", onclick: showMore }),
    ].filter(Boolean);
    found.replaceChildren(...(rows.length ? rows : [html("li", { class: "note" }, "No such place or city.")]));
    found.hidden = !text;
    found.setAttribute("aria-busy", false);
    if (firstNew) found.querySelectorAll("button")[firstNew]?.focus();
    else found.scrollTop = 0;
    if (entered && text) found.querySelector("button")?.click();
    entered = false;
  }

  const search = latest((q, count) => (q ? post("map/search", { q, k: count + 1 }) : { items: [] }), show, (error) => {
    dismiss();
    showNotice(error);
  });

  function searchAgain() {
    entered = false;
    found.setAttribute("aria-busy", true);
    search(input.value.trim(), FIRST_PAGE);
  }

  input.addEventListener("input", searchAgain);
  watch(["model", "cities"], () => found.hidden || entered || searchAgain());
  addEventListener("pointerdown", ({ target }) => box.contains(target) || dismiss());
  box.addEventListener("keydown", (event) => {
    const stops = [input, ...found.querySelectorAll("button")];
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.key === "Enter" && event.target === input && !event.isComposing) {
      searchAgain();
      entered = true;
    } else if (found.hidden) return;
    else if (step) stops[stops.indexOf(document.activeElement) + step]?.focus();
    else if (event.key === "Escape") {
      dismiss();
      input.focus();
    } else return;
    event.preventDefault();
    event.stopPropagation();
  });
}

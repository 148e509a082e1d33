// The places that the model relates to the chosen one. Each function returns content, and links to draw.

import { bar, distance, facts, html, kindOf, nameOf, note, row } from "./dom.js";
import { definition, ESTIMATES, figure, MEASURES } from "./measures.js";
import { model } from "./model.js";

const SIDES = [["sends", "Points to"], ["receives", "Is pointed to by"]];

const placeRow = (place, open, below) =>
  row({ title: nameOf(place), detail: facts(distance(place.distance_km), kindOf(place)), below, onclick: () => open(place) });

function gauge(place, name) {
  const percentile = model.places.percentile(name, place[name]);
  const { title, tone } = MEASURES[name];
  const words = `higher than ${Math.floor(100 * percentile)}% of places`;
  return html("div", { class: `gauge tone-${tone}` },
    html("div", { class: "line" }, `${title} ${figure(place[name])}`, html("span", { class: "figure" }, words)),
    bar(percentile),
    note(definition(name)));
}

export function flows(place, open) {
  const top = Math.max(...[...place.sends, ...place.receives].map(({ strength }) => strength), Number.MIN_VALUE);
  const positive = (side) => place[side].filter(({ strength }) => strength > 0);
  const column = ([side, title]) => html("div", { class: `tone-${side}` },
    html("h3", {}, title),
    html("ol", { class: "rows", "aria-label": title },
      positive(side).map((flow) => placeRow(flow, open, bar(flow.strength / top)))));
  const content = [
    note("One place points to another if a visit to it raises the other’s score. These are the model’s estimates, not counted trips.",
      !place.has_times && " The visits have no times, so nothing says which place people went to first."),
    html("div", { class: "pair" }, SIDES.map(column)),
    ...ESTIMATES.filter((name) => place[name] != null).map((name) => gauge(place, name)),
  ];
  const links = SIDES.flatMap(([side]) => positive(side).map((flow) =>
    ({ place: flow, tone: side, weight: flow.strength / top, outward: side === "sends" })));
  return { content, links };
}

export function similar({ items }, open) {
  const content = [
    note(items.length ? "Similar places: of a like kind, with the same visitors, or close by." : "The model knows no similar place."),
    html("ol", { class: "rows", "aria-label": "Similar places" }, items.map((place) => placeRow(place, open))),
  ];
  return { content, links: items.map((place) => ({ place, tone: "similar" })) };
}

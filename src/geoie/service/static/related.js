// The places that the model relates to the chosen one. Each function returns content, and links to draw.

import { bar, distance, facts, html, kindOf, nameOf, note, row } from "./dom.js";
import { definition, estimates, figure, flowSides, flowsNote, MEASURES } from "./measures.js";
import { model } from "./model.js";

const placeRow = (place, open, more = {}) =>
  row({ title: nameOf(place), detail: facts(distance(place.distance_km), kindOf(place)), onclick: () => open(place), ...more });

function gauge(place, name) {
  const percentile = model.places.percentile(name, place[name]);
  const { title, tone } = MEASURES[name];
  const words = `higher than ${Math.floor(100 * percentile)}% of places`;
  return html("div", { class: `gauge tone-${tone}` },
    html("div", { class: "line" }, `${title} ${figure(place[name])}`, html("span", { class: "figure" }, words)),
    bar(percentile),
    note(definition(name, model.directed)));
}

function evidence({ observed, people }) {
  return observed ? `${people.toLocaleString("en")} ${people === 1 ? "person" : "people"}` : "estimate";
}

export function flows(place, open) {
  const { directed } = model;
  const sides = flowSides(directed);
  const top = Math.max(...[...place.sends, ...place.receives].map(({ strength }) => strength), Number.MIN_VALUE);
  const flowRow = (flow) =>
    placeRow(flow, open, { detail: facts(evidence(flow), distance(flow.distance_km)), below: bar(flow.strength / top) });
  const column = ([side, title]) => html("div", { class: `tone-${side}` },
    html("h3", {}, title),
    html("ol", { class: "rows", "aria-label": title }, place[side].map(flowRow)));
  const content = [
    note(flowsNote(directed)),
    html("div", { class: directed ? "pair" : "" }, sides.map(column)),
    ...estimates(directed).filter((name) => place[name] !== null).map((name) => gauge(place, name)),
  ];
  const links = sides.flatMap(([side]) => place[side].map((flow) => ({
    place: flow, tone: side, weight: flow.strength / top, outward: side === "sends", dashed: !flow.observed, arrow: directed,
  })));
  return { content, links };
}

export function similar({ items }, open) {
  const content = [
    note(items.length ? "Similar places: of a like kind, with the same visitors, or close by." : "The model knows no similar place."),
    html("ol", { class: "rows", "aria-label": "Similar places" }, items.map((place) => placeRow(place, open))),
  ];
  return { content, links: items.map((place) => ({ place, tone: "similar" })) };
}

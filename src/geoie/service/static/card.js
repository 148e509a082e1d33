// The card of the chosen place: why it is recommended, and where its visitors come and go.

import { get, latest, post } from "./api.js";
import { bar, byId, complain, counted, distance, facts, html, nameOf, row } from "./dom.js";
import { person, state, toggleVisit, update, watch } from "./state.js";

const MOST_VISITS = 7;
const FLOWS = 7;
const PARTS = {
  taste: ["Taste", "Places like the ones they like"],
  popularity: ["Popularity", "How many people go there"],
  ranker: ["Other signals", "What the second stage adds"],
};
const FLOW_SIDES = [["sends", "Sends visitors to"], ["receives", "Gets visitors from"]];

const largest = (values) => Math.max(...values.map(Math.abs), Number.MIN_VALUE);
const signed = (value) => `${value < 0 ? "−" : "+"}${Math.abs(value).toFixed(Math.abs(value) < 0.1 ? 3 : 2)}`;
const toneOf = ({ share }) => (share < 0 ? "against" : "visit");

function why({ items, score }, open) {
  const visits = items.filter(({ part }) => part === "visit").sort((a, b) => Math.abs(b.share) - Math.abs(a.share));
  const [main, rest] = [visits.slice(0, MOST_VISITS), visits.slice(MOST_VISITS)];
  const others = items.filter(({ part, share }) => part !== "visit" && share)
    .map(({ part, share }) => ({ share, words: PARTS[part] ?? [part] }));
  if (rest.length) {
    const share = rest.reduce((sum, visit) => sum + visit.share, 0);
    others.unshift({ share, words: [counted(rest.length, "other visit")] });
  }
  const top = largest(main.map(({ share }) => share));
  const figure = (share) => html("span", { class: "figure" }, signed(share));
  const content = [
    html("p", { class: "note" }, `Each past visit’s share of the score, ${score.toFixed(2)}.`),
    html("ul", { class: "rows", "aria-label": "Shares of the score" },
      main.map((visit) => row({
        title: nameOf(visit),
        detail: facts(visit.category, `${distance(visit.distance_km)} away`),
        tone: toneOf(visit),
        after: [bar(Math.abs(visit.share) / top), figure(visit.share)],
        onclick: () => open(visit),
      })),
      others.map(({ share, words: [title, detail] }) => row({ title, detail, after: figure(share) }))),
  ];
  return { content, links: main.map((visit) => ({ place: visit, tone: toneOf(visit), weight: Math.abs(visit.share) / top })) };
}

function flows(place, open) {
  const top = largest([...place.sends, ...place.receives].map(({ strength }) => strength));
  const column = ([side, title]) => html("div", { class: `tone-${side}` },
    html("h3", {}, title),
    html("ol", { class: "rows", "aria-label": title }, place[side].map((flow) => row({
      title: nameOf(flow),
      detail: facts(distance(flow.distance_km), flow.category),
      below: bar(flow.strength / top),
      onclick: () => open(flow),
    }))));
  const mutual = place.sends.filter(({ poi }) => place.receives.some((flow) => flow.poi === poi)).length;
  const content = [
    html("div", { class: "pair" }, FLOW_SIDES.map(column)),
    html("p", { class: "note" }, `Influence has a direction. On both lists: ${mutual} of ${place.sends.length}.`),
  ];
  const links = FLOW_SIDES.flatMap(([side]) => place[side].map((flow) =>
    ({ place: flow, tone: side, weight: Math.max(flow.strength / top, 0), outward: side === "sends" })));
  return { content, links };
}

function gauge(places, place, name, title, tone) {
  const standing = places.standing(name, place[name]);
  const words = `above ${Math.floor(100 * standing)}%`;
  return html("div", { class: `gauge tone-${tone}`, title: `${place[name].toPrecision(3)}: ${words} of places` },
    html("div", { class: "line" }, title, html("span", { class: "figure" }, words)), bar(standing));
}

/** Returns a function that opens a place's card and brings its arcs into view. */
export function setUpCard(about, marks) {
  const card = byId("card");
  let opener = null;

  function open(place, tab = marks.picks.some(({ poi }) => poi === place.poi) ? null : "flows") {
    if (!card.contains(document.activeElement)) opener = document.activeElement;
    update({ place: place.poi, tab });
  }

  function close() {
    update({ place: null, tab: null });
  }

  function head(place) {
    const been = state.visited?.includes(place.poi);
    return html("div", {},
      html("div", { class: "line" },
        html("h2", {}, nameOf(place)),
        html("button", { class: "close", "aria-label": "Close", onclick: close }, "×")),
      html("p", { class: "note" }, facts(place.category, counted(place.visitors, "visitor"), place.closed && "closed")),
      about.explains && !place.closed && html("div", { class: "pair" },
        gauge(marks.places, place, "influence", "Influence", "sends"),
        gauge(marks.places, place, "susceptibility", "Susceptibility", "receives")),
      state.visited && html("button", { class: "action", onclick: () => toggleVisit(place.poi) },
        been ? "Remove from my history" : "Add to my history"));
  }

  function tabs() {
    const tab = (name, title) => html("button",
      { "aria-pressed": state.tab === name, onclick: () => update({ tab: name }, "replace") }, title);
    return html("div", { class: "tabs" }, tab(null, "Why here"), tab("flows", "Visitor flows"));
  }

  async function load() {
    const poi = state.place;
    if (poi === null) return {};
    const personal = about.explains && (state.user !== null || state.visited?.length > 0);
    const [place, reasons] = await Promise.all([
      about.explains ? get("influence", { poi, k: FLOWS }) : get("poi", { poi }),
      personal && state.tab === null && post("explain", { ...person(), poi }),
    ]);
    return { place, reasons, personal };
  }

  function show({ place, reasons, personal }, changed = []) {
    const hadFocus = card.contains(document.activeElement);
    card.hidden = !place;
    if (!place) {
      if (hadFocus) (opener?.isConnected ? opener : byId("map")).focus();
      return marks.showLinks(null, []);
    }
    complain("");
    const { content, links = [] } = reasons ? why(reasons, open) : about.explains ? flows(place, open) : {};
    card.replaceChildren(head(place), ...(content ? [html("div", {}, personal && tabs(), content)] : []));
    marks.showLinks(place, links);
    if (hadFocus || (opener && changed.includes("place"))) card.focus({ preventScroll: true });
    const moved = changed.includes("place") || changed.includes("tab");
    if (moved && !marks.viewIsFromAddress) marks.frame([place, ...marks.linked]);
  }

  watch(["place", "tab", "user", "visited"], latest(load, show, (message) => {
    show({});
    complain(message);
  }));
  addEventListener("keydown", ({ key }) => key === "Escape" && state.place !== null && close());
  return open;
}

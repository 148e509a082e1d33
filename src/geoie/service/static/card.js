// The card of the chosen place: what it is, what can be done with it, and what the model says of it.

import { latest, post } from "./api.js";
import { hideCategory } from "./categories.js";
import { byId, counted, facts, html, kindOf, nameOf, note, tabs } from "./dom.js";
import { rounded } from "./handles.js";
import { position } from "./marks.js";
import { model } from "./model.js";
import { checkIn, whereTheyAre } from "./moment.js";
import { showNotice } from "./notice.js";
import { chosenTime, listQuery, loadHistory, QUERY_KEYS } from "./query.js";
import { rankingShown } from "./rankings.js";
import { reasons } from "./reasons.js";
import { flows, similar } from "./related.js";
import { arrival, state, toggle, update, watch } from "./state.js";

const RELATED_PLACES = 6;
const CLOSED = { place: null, tab: null };
const close = () => update(CLOSED);

function actions(place) {
  const button = (text, onclick) => html("button", { onclick }, text);
  const own = model.about.serves_new_users && state.visited;
  return html("div", { class: "actions" },
    own && button(own.includes(place.poi) ? "Remove from my history" : "Add to my history", () => toggle("visited", place.poi)),
    button("I am here", () => update({ here: rounded(position(place)), near: null, ranking: null, ...CLOSED })),
    model.about.serves_new_users && !place.closed && button("I just checked in here", () => checkIn(place.poi)),
    place.category && !state.hide.includes(place.category) && button("Hide category", () => hideCategory(place.category)));
}

function head(place, visit) {
  return html("div", {},
    html("div", { class: "line" },
      html("h2", {}, nameOf(place)),
      html("button", { class: "close", "aria-label": "Close", onclick: close }, "×")),
    note(facts(kindOf(place), counted(place.visitors, "visitor"), place.closed && "closed")),
    visit && html("p", { class: "been" }, `Already visited ${visit.count === 1 ? "once" : counted(visit.count, "time")}, so it is not suggested.`),
    actions(place));
}

/** Say why the model has no estimates for a place, if it has none. */
function lackOfEstimates(place) {
  if (place.learned || place.closed || !model.about.explains) return null;
  return note(place.visitors
    ? "This place is private or has very few visitors, so the model learned nothing from visits to it."
    : "Nobody has visited this place yet, so there are no visits to estimate its influence from.");
}

async function load() {
  const [poi, query] = [state.place, listQuery()];
  if (poi === null) return {};
  const [place, history] = await Promise.all([post("map/place", { poi, k: RELATED_PLACES }), loadHistory()]);
  const visit = [...history.visits, ...history.checkIns].find((each) => each.poi === poi);
  const scored = history.personal || (state.user === null && chosenTime() !== null);
  const offered = place.closed ? [] : [
    model.about.explains && scored && !visit && [null, "Why here"],
    model.about.explains && place.learned && ["flows", "Influence"],
    !place.home && ["similar", "Similar"],
  ].filter(Boolean);
  const [tab] = offered.find(([name]) => name === state.tab) ?? offered[0] ?? [];
  const answer = tab === null ? await post("explain", { ...query, poi })
    : tab === "similar" ? await post("similar", { poi, k: RELATED_PLACES }) : place;
  return { place, visit, offered, tab, answer };
}

/** Returns a function that opens a place's card. */
export function setUpCard(marks, view) {
  const card = byId("card");
  let opener = null;
  let shown = {};

  function open(place) {
    if (!card.contains(document.activeElement)) opener = document.activeElement;
    update({ place: place.poi, tab: marks.isListed(place.poi) && !rankingShown() ? null : "flows" });
  }

  function show({ place, visit, offered, tab, answer }) {
    const [hadFocus, before] = [card.contains(document.activeElement), shown];
    shown = { poi: place?.poi, tab };
    card.hidden = !place;
    card.setAttribute("aria-busy", false);
    if (!place) {
      card.replaceChildren();
      if (hadFocus) (opener?.isConnected ? opener : byId("map")).focus();
      return marks.showLinks(null, []);
    }
    const { content = [], links = [] } = tab === undefined ? {} : ({ flows, similar }[tab] ?? reasons)(answer, open);
    const switcher = offered.length > 1 && tabs(offered, tab, (name) => update({ tab: name }));
    const body = [switcher, lackOfEstimates(place), ...content].filter(Boolean);
    card.replaceChildren(head(place, visit), ...(body.length ? [html("div", {}, body)] : []));
    marks.showLinks(place, links);
    if (hadFocus || (opener && shown.poi !== before.poi)) card.focus({ preventScroll: true });
    if (shown.poi === before.poi && tab === before.tab) return;
    card.scrollTop = 0;
    const context = [...marks.linked, ...(tab === null ? whereTheyAre(marks.checkIns) : [])];
    if (arrival === "step" && context.length) view.frame([place, ...context], place);
    else if (arrival !== "return") view.reveal(place);
  }

  const refresh = latest(load, show, (error) => {
    show({});
    if (error.status === 404) update(CLOSED, "replace");
    showNotice(error);
  });
  watch([...QUERY_KEYS, "place", "tab"], (changed) => {
    if (state.place === null || changed.includes("user")) show({});
    card.setAttribute("aria-busy", true);
    refresh();
  });
  addEventListener("keydown", ({ key }) => key === "Escape" && state.place !== null && close());
  return open;
}

// Loads the model, makes the map and connects the parts of the page.

import { get } from "./api.js";
import { setUpBackground } from "./background.js";
import { setUpCard } from "./card.js";
import { setUpCategories } from "./categories.js";
import { decayChart } from "./decay.js";
import { byId, counted, facts } from "./dom.js";
import { setUpLabels } from "./labels.js";
import { setUpLegend } from "./legend.js";
import { setUpLists } from "./lists.js";
import { Marks } from "./marks.js";
import { followModel, loadModel, model } from "./model.js";
import { setUpMoment } from "./moment.js";
import { setUpNear } from "./near.js";
import { clearNotice, showNotice } from "./notice.js";
import { setUpPerson } from "./person.js";
import { setUpPointing } from "./pointing.js";
import { setUpSearch } from "./search.js";
import { notify, state, toggle, watch } from "./state.js";
import { View } from "./view.js";

const RETRY_MS = 2000;

function describeModel() {
  const { about, places } = model;
  const drawn = places.size < about.pois ? ` (${places.size.toLocaleString("en")} drawn)` : "";
  byId("about").textContent = facts(counted(about.users, "user"), counted(about.pois, "place") + drawn, about.model);
  byId("decay").hidden = !about.explains;
  byId("lists-only").hidden = about.explains;
  if (about.explains) byId("decay-chart").replaceChildren(decayChart(about.decay));
}

function setUpPage(tiles) {
  clearNotice();
  const view = new View();
  const { map } = view;
  const marks = new Marks(map, (place) => open(place));
  const open = setUpCard(marks, view);

  /** While a history is being built, choosing a place adds it. Otherwise its card opens. */
  function choose(place) {
    if (!state.visited || state.visited.includes(place.poi)) return open(place);
    toggle("visited", place.poi);
    view.reveal(place);
  }

  watch(["model"], describeModel);
  setUpLegend(map);
  setUpBackground(map, tiles);
  setUpLabels(map, marks);
  setUpPerson();
  setUpCategories();
  setUpNear(map);
  setUpMoment(map);
  setUpLists(marks, view, open);
  setUpPointing(map, choose);
  setUpSearch(view, choose);
  notify(["model", ...Object.keys(state)]);
  followModel();
}

function start() {
  Promise.all([get("map/tiles"), loadModel()]).then(([tiles]) => setUpPage(tiles), (error) => {
    showNotice(error);
    setTimeout(start, RETRY_MS);
  });
}

start();

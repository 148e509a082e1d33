// The moment: a day and an hour, where the person stands, and where they have just checked in.

import { byId, html } from "./dom.js";
import { movableHandle, onSlide, rounded } from "./handles.js";
import { model } from "./model.js";
import { chosenTime } from "./query.js";
import { state, update, watch } from "./state.js";

const DAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];
const HOUR_MS = 3600 * 1000;

// A time is a reading of the clock where the person is. Treating it as UTC keeps the browser's zone out.
const parse = (time) => new Date(`${time}Z`);
const format = (ms) => `${new Date(ms).toISOString().slice(0, 13)}:00`;
const dayOf = (time) => (parse(time).getUTCDay() + 6) % 7;
const hourOf = (time) => parse(time).getUTCHours();
const now = () => format(Date.now() - new Date().getTimezoneOffset() * 60000);
const shifted = (hours) => format(parse(state.at).getTime() + hours * HOUR_MS);

export const timeText = (time) => `${DAYS[dayOf(time)]} at ${time.slice(11)}`;

/** Where the person is: where they stand, or else at their latest check-in. It is a list of one or none. */
export const whereTheyAre = (checkIns) => (state.here ? [{ lat: state.here[0], lon: state.here[1] }] : checkIns.slice(-1));

function standAt(latlng, record = "push") {
  update({ here: rounded(latlng), near: null }, record);
}

/** A check-in also says where the person is, and needs a time at which it is recent. */
export function checkIn(poi) {
  const checkin = [...state.checkin.filter((each) => each !== poi), poi];
  const at = model.about.uses_time ? state.at ?? now() : null;
  update({ checkin, at, here: null, place: null, tab: null, ranking: null });
}

function setUpTime() {
  const [button, day, hour] = ["timed", "day", "hour"].map(byId);
  day.append(...DAYS.map((name, value) => html("option", { value }, name)));
  button.addEventListener("click", () => update({ at: state.at ? null : now() }));
  day.addEventListener("change", () => update({ at: shifted(24 * (day.value - dayOf(state.at))) }));
  onSlide(hour, (value, record) => update({ at: shifted(value - hourOf(state.at)) }, record));
  watch(["model", "at"], () => {
    const at = chosenTime();
    button.hidden = !model.about.uses_time;
    button.setAttribute("aria-pressed", Boolean(at));
    byId("time-line").hidden = !at;
    if (!at) return;
    [day.value, hour.value, byId("hour-text").textContent] = [dayOf(at), hourOf(at), at.slice(11)];
    hour.setAttribute("aria-valuetext", at.slice(11));
  });
}

export function setUpMoment(map) {
  setUpTime();
  const marker = movableHandle(map, "here", "I am here", standAt);
  byId("here").addEventListener("click", () => (state.here ? update({ here: null }) : standAt(map.getCenter())));
  watch(["here"], () => {
    byId("here").setAttribute("aria-pressed", Boolean(state.here));
    if (state.here) marker.setLatLng(state.here).addTo(map);
    else marker.remove();
  });
}

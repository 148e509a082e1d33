// The model being served. The page follows its version, as an update can close places and forget people.

import { connection, get } from "./api.js";
import { clearNotice, showNotice } from "./notice.js";
import { Places } from "./places.js";
import { notify } from "./state.js";

const POLL_MS = 2000;
const TIMEOUT_MS = 20000;
// A service's workers switch models one by one, so the first load after a swap may mix two versions.
const POLLS_UNTIL_SETTLED = 8;

/** `about` is the answer of GET /model. `directed` is false for visits without times. `loads` counts the loads. */
export const model = { about: null, places: null, directed: false, cities: [], loads: 0 };

export async function loadModel() {
  const about = await get("model");
  const [columns, { directed }] = await Promise.all([get("map/points"), get("map/directed")]);
  Object.assign(model, { about, directed, places: new Places(columns), loads: model.loads + 1 });
}

/** Load the model again after a swap, and repeat the requests that were lost while the service was down. */
export async function followModel() {
  let [wasDown, sinceSwap] = [false, Infinity];
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, POLL_MS));
    if (document.hidden) continue;
    try {
      const { version } = await get("health", { signal: AbortSignal.timeout(TIMEOUT_MS) });
      sinceSwap = version === model.about.version ? sinceSwap + 1 : 0;
      if (sinceSwap === 0 || sinceSwap === POLLS_UNTIL_SETTLED) {
        await loadModel();
        notify(["model"]);
      }
      if (wasDown || connection.failed) {
        connection.failed = false;
        clearNotice();
        notify(["retry"]);
      }
      wasDown = false;
    } catch (error) {
      if (!wasDown) showNotice(error); // only once, so that it stays closed
      wasDown = true;
    }
  }
}

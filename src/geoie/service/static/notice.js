// The message over the map. It goes when it is closed, at the next step, or when the service is back.

import { byId } from "./dom.js";
import { watch } from "./state.js";

export function showNotice({ message }) {
  byId("trouble-text").textContent = message;
  byId("trouble").hidden = false;
}

export function clearNotice() {
  byId("trouble").hidden = true;
}

byId("trouble-close").addEventListener("click", clearNotice);
watch(["user", "visited", "category", "near", "here", "at", "place"], clearNotice);

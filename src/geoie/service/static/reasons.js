// Why a place has its score: one sentence, and then every reason on one scale.

import { bar, capitalised, counted, html, note, row } from "./dom.js";

const MOST_VISITS = 5;
// This part is the same for all of a person's candidates, so it is no reason for any of them.
const STARTING_SCORE = "ranker";

const size = ({ share }) => Math.abs(share);
const bySize = (one, other) => size(other) - size(one);
const total = (parts) => parts.reduce((sum, { share }) => sum + share, 0);
const toneOf = ({ share }) => (share < 0 ? "against" : "visit");
const signed = (value) => `${value < 0 ? "−" : "+"}${Math.abs(value).toFixed(Math.abs(value) < 0.01 ? 3 : 2)}`;

/** Return the content for an answer of POST /explain, and the links to draw from past visits. */
export function reasons({ items, score, sentence }, open) {
  const visits = items.filter(({ part }) => part === "visit").sort(bySize);
  const [named, rest] = [visits.slice(0, MOST_VISITS), visits.slice(MOST_VISITS)];
  const lines = [
    ...named,
    ...items.filter(({ part, share }) => part !== "visit" && part !== STARTING_SCORE && share),
    ...(rest.length ? [{ reason: `your ${counted(rest.length, "other place")}`, share: total(rest) }] : []),
  ].sort(bySize);
  const relative = (part, among) => size(part) / (size(among[0]) || 1);
  const start = total(items.filter(({ part }) => part === STARTING_SCORE));
  const content = [
    html("p", { class: "sentence" }, sentence),
    html("ul", { class: "rows reasons", "aria-label": "Reasons" }, lines.map((line) => row({
      title: capitalised(line.reason).replace(/(\d) (k?m)\b/g, "$1\u00a0$2"),
      tone: toneOf(line),
      after: [bar(relative(line, lines)), html("span", { class: "figure" }, signed(line.share))],
      onclick: line.part === "visit" && (() => open(line)),
    }))),
    note("The score, ", html("b", { class: "total" }, score.toFixed(2)), ", is the sum of these",
      Math.abs(start) >= 0.005 && ` and a starting score of ${signed(start)}`, "."),
  ];
  return { content, links: named.map((place) => ({ place, tone: toneOf(place), weight: relative(place, named) })) };
}

// What places can be coloured and ranked by. All that the page says of these figures is here.

export const MEASURES = {
  visitors: {
    title: "Visitors",
    ends: ["Few visitors", "Many"],
    colours: [[66, 84, 116], [118, 138, 174], [214, 224, 242]],
  },
  influence: {
    title: "Influence",
    meaning: "share of visits after which people go on to somewhere new to them within three hours",
    undirectedMeaning: "share of visitors who also visit another place within 500 m, before or after",
    leaders: "Highest influence",
    ends: ["Low influence", "High"],
    tone: "sends",
    colours: [[44, 50, 104], [92, 58, 140], [190, 72, 150], [255, 126, 160], [255, 228, 214]],
  },
  susceptibility: {
    title: "Susceptibility",
    meaning: "share of first-time visitors who come from another place within three hours",
    leaders: "Highest susceptibility",
    ends: ["Low susceptibility", "High"],
    tone: "receives",
    colours: [[40, 52, 104], [34, 92, 130], [30, 152, 146], [82, 224, 170], [232, 255, 196]],
  },
};

/** The measures that a model estimates. Without times, susceptibility would only repeat influence. */
export const estimates = (directed) => (directed ? ["influence", "susceptibility"] : ["influence"]);

export function definition(name, directed) {
  const { title, meaning, undirectedMeaning } = MEASURES[name];
  return `${title} is the estimated ${directed ? meaning : undirectedMeaning}.`;
}

export const CATEGORY_FIGURE = "A category has the mean of all its visited places.";
export const figure = (value) => `${Math.round(100 * value)}%`;

/** The two sides of a place's flows, or the one side that there is without times. */
export const flowSides = (directed) =>
  (directed ? [["sends", "Goes on to"], ["receives", "Comes from"]] : [["sends", "Shares visitors with"]]);

export const flowsNote = (directed) => (directed
  ? "Where a visitor goes next and comes from, within three hours. "
  : "The visits have no times, or none close together, so nothing says which place people went to first. ")
  + "A line without a count of people is the model’s estimate, and its arc is dashed.";

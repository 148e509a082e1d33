// What places can be coloured and ranked by. All that the page says of these figures is here.

export const MEASURES = {
  visitors: {
    title: "Visitors",
    ends: ["Few visitors", "Many"],
    colours: [[66, 84, 116], [118, 138, 174], [214, 224, 242]],
  },
  influence: {
    title: "Influence",
    meaning: "how strongly a visit here points to other places",
    leaders: "Highest influence",
    ends: ["Low influence", "High"],
    tone: "sends",
    colours: [[44, 50, 104], [92, 58, 140], [190, 72, 150], [255, 126, 160], [255, 228, 214]],
  },
  susceptibility: {
    title: "Susceptibility",
    meaning: "how strongly visits elsewhere point to this place",
    leaders: "Highest susceptibility",
    ends: ["Low susceptibility", "High"],
    tone: "receives",
    colours: [[40, 52, 104], [34, 92, 130], [30, 152, 146], [82, 224, 170], [232, 255, 196]],
  },
};

/** The measures that a model estimates. Visitors are counted. */
export const ESTIMATES = ["influence", "susceptibility"];

export const definition = (name) => `${MEASURES[name].title} is the model’s estimate of ${MEASURES[name].meaning}.`;
export const CATEGORY_FIGURE = "A category has the mean of all its visited places.";
export const figure = (value) => (value >= 1000 ? Math.round(value).toLocaleString("en") : value.toPrecision(3));

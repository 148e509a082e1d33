// The learned decay, on a logarithmic scale of distance, as a share of its peak.

import { distance, svg } from "./dom.js";

const [WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [308, 112, 34, 288, 8, 92];

export function decayChart({ km, weight }) {
  const peak = Math.max(...weight) || 1;
  const across = (value) => LEFT + ((RIGHT - LEFT) * Math.log(value / km[0])) / Math.log(km.at(-1) / km[0]);
  const down = (share) => BOTTOM - (BOTTOM - TOP) * share;
  const points = km.map((value, at) => `${across(value).toFixed(1)},${down(weight[at] / peak).toFixed(1)}`);
  const ticks = [0.01, 0.1, 1, 10, 100];
  const percentAt = (tick) => Math.round((100 * weight[km.findIndex((value) => value >= 0.999 * tick)]) / peak);
  const summary = ticks.map((tick) => `${percentAt(tick)}% at ${distance(tick)}`).join(", ");
  return svg("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": `Decay: ${summary}` },
    svg("title", {}, summary),
    [0, 0.5, 1].flatMap((share) => [
      svg("line", { x1: LEFT, x2: RIGHT, y1: down(share), y2: down(share) }),
      svg("text", { x: LEFT - 6, y: down(share) + 3, "text-anchor": "end" }, `${100 * share}%`),
    ]),
    ticks.map((tick) => svg("text", { x: across(tick), y: HEIGHT - 4, "text-anchor": "middle" }, distance(tick))),
    svg("polygon", { class: "under", points: [`${LEFT},${BOTTOM}`, ...points, `${RIGHT},${BOTTOM}`].join(" ") }),
    svg("polyline", { class: "curve", points: points.join(" ") }));
}

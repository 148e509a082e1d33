// All places as dots, painted pixel by pixel into map tiles. Panning and zooming only move tiles,
// so they cost the same with 100,000 places as with 100.

import { html } from "./dom.js";
import { MEASURES } from "./measures.js";

const TILE = 256;
const SHADES = 64;
const FILTERED_OUT = [30, 40, 56];

function blend(stops, share) {
  const index = share * (stops.length - 1);
  const low = Math.min(Math.floor(index), stops.length - 2);
  return stops[low].map((value, channel) => value + (stops[low + 1][channel] - value) * (index - low));
}

/** How much of each pixel a disc covers. */
function disc(radius) {
  const reach = Math.ceil(radius - 0.5);
  const pixels = [];
  for (let down = -reach; down <= reach; down++) {
    for (let across = -reach; across <= reach; across++) {
      const cover = Math.min(radius + 0.5 - Math.hypot(across, down), 1);
      if (cover > 0.04) pixels.push(across, down, 0.92 * cover);
    }
  }
  return Float32Array.from(pixels);
}

function stamp(image, x, y, pixels, colour) {
  const { data, width } = image;
  for (let at = 0; at < pixels.length; at += 3) {
    const across = x + pixels[at];
    const down = y + pixels[at + 1];
    if (across < 0 || down < 0 || across >= width || down >= width) continue;
    const to = 4 * (down * width + across);
    const cover = pixels[at + 2];
    const opacity = cover + (data[to + 3] / 255) * (1 - cover);
    for (let channel = 0; channel < 3; channel++) {
      data[to + channel] += ((colour[channel] - data[to + channel]) * cover) / opacity;
    }
    data[to + 3] = 255 * opacity;
  }
}

export const Dots = L.GridLayer.extend({
  /** `cityZoom` is the zoom at which most places are in view. */
  initialize(cityZoom) {
    L.setOptions(this, { className: "dots", zIndex: 2, noWrap: true, updateWhenIdle: false, updateWhenZooming: false });
    this.cityZoom = cityZoom;
  },

  /** Colour by a column. Estimates go by rank, as a few places have far more than the rest. */
  paint(places, name) {
    this.places = places;
    // Dots grow once the view is close enough for this many places to stand apart.
    this.growthZoom = this.cityZoom + Math.log2(Math.max(places.size, 1) / 2500) / 2;
    const values = places.columns[name];
    const most = Math.log(Math.max(places.columns.visitors[0] ?? 0, 2));
    const share = name === "visitors"
      ? (value) => Math.log(Math.max(value, 1)) / most
      : (value) => (value === null ? 0 : places.percentile(name, value) ** 2);
    const stops = MEASURES[name].colours;
    this.shades = Uint8Array.from(values, (value, row) =>
      places.allows(row) ? 1 + Math.round((SHADES - 1) * share(value)) : 0);
    this.colours = [FILTERED_OUT, ...Array.from({ length: SHADES }, (_, at) => blend(stops, at / (SHADES - 1)))];
    this.order = Uint32Array.from(values.keys()).sort((one, other) => this.shades[one] - this.shades[other]);
    this.redraw();
  },

  createTile(tile) {
    const density = Math.min(Math.ceil(devicePixelRatio), 2);
    const size = TILE * density;
    const image = new ImageData(size, size);
    const radius = density * Math.min(Math.max(1.7 + 0.5 * (tile.z - this.growthZoom), 0.9), 3.2);
    const discs = this.colours.map((_, shade) => disc(radius * (0.85 + (0.55 * shade) / SHADES)));
    const [scale, margin] = [size * 2 ** tile.z, 2 * radius + 1];
    const { order, shades, colours, places: { x, y } } = this;
    for (let at = 0; at < order.length; at++) {
      const row = order[at];
      const across = x[row] * scale - tile.x * size;
      if (across < -margin || across > size + margin) continue;
      const down = y[row] * scale - tile.y * size;
      if (down < -margin || down > size + margin) continue;
      stamp(image, Math.floor(across), Math.floor(down), discs[shades[row]], colours[shades[row]]);
    }
    const canvas = html("canvas", { width: size, height: size });
    canvas.getContext("2d").putImageData(image, 0, 0);
    return canvas;
  },
});

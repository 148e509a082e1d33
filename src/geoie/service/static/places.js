// Every place, as columns, with the most visited first.

const WORLD = 256;
const LANDMARK_DEGREES = 0.003;

export class Places {
  constructor(columns) {
    this.columns = columns;
    this.size = columns.poi.length;
    this.x = new Float64Array(this.size); // from 0 to 1 across the world map
    this.y = new Float64Array(this.size);
    for (let row = 0; row < this.size; row++) {
      const point = L.CRS.EPSG3857.latLngToPoint({ lat: columns.lat[row], lng: columns.lon[row] }, 0);
      this.x[row] = point.x / WORLD;
      this.y[row] = point.y / WORLD;
    }
    this.sorted = {};
    this.allowsCategory = () => true;
  }

  at(row) {
    return Object.fromEntries(Object.entries(this.columns).map(([name, column]) => [name, column[row]]));
  }

  allows(row) {
    return this.allowsCategory(this.columns.category?.[row]);
  }

  ascending(name) {
    return (this.sorted[name] ??= Float64Array.from(this.columns[name].filter((value) => value !== null)).sort());
  }

  /** The share of places with a lower value, from 0 to 1. */
  percentile(name, value) {
    const values = this.ascending(name);
    let [low, high] = [0, values.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (values[middle] < value) low = middle + 1;
      else high = middle;
    }
    return low / Math.max(values.length, 1);
  }

  /** The nearest allowed place within some pixels of a point. */
  nearest(map, latlng, pixels) {
    const scale = WORLD * 2 ** map.getZoom();
    const point = map.project(latlng);
    let [best, least] = [-1, pixels ** 2];
    for (let row = 0; row < this.size; row++) {
      const gap = (this.x[row] * scale - point.x) ** 2 + (this.y[row] * scale - point.y) ** 2;
      if (gap < least && this.allows(row)) [best, least] = [row, gap];
    }
    return best < 0 ? null : this.at(best);
  }

  /** The most visited places in view. */
  within(bounds, count) {
    const { lat, lon } = this.columns;
    const [south, north, west, east] = [bounds.getSouth(), bounds.getNorth(), bounds.getWest(), bounds.getEast()];
    const found = [];
    for (let row = 0; row < this.size && found.length < count; row++) {
      const inside = lat[row] > south && lat[row] < north && lon[row] > west && lon[row] < east;
      if (inside && this.allows(row)) found.push(this.at(row));
    }
    return found;
  }

  /** The allowed places with the highest values that pass a test. Unvisited ones have no value. */
  leaders(name, count, passes) {
    const { lat, lon, [name]: values } = this.columns;
    const rows = [...values.keys()].filter((row) => values[row] !== null && this.allows(row) && passes(lat[row], lon[row]));
    return rows.sort((one, other) => values[other] - values[one]).slice(0, count).map((row) => this.at(row));
  }

  /** The most visited place within a few streets that has a name other than this place's. */
  landmarkNear(place) {
    const { name, lat, lon } = this.columns;
    const lonScale = Math.cos((place.lat * Math.PI) / 180);
    const row = name?.findIndex((other, at) => Math.abs(lat[at] - place.lat) < LANDMARK_DEGREES
      && Math.abs(lon[at] - place.lon) * lonScale < LANDMARK_DEGREES && other && other !== place.name);
    return row >= 0 ? this.at(row) : null;
  }

  /** Bounds around the places, without this share of them on each side. */
  bounds(trimmed = 0) {
    const at = (share) => ["lat", "lon"].map((name) => this.ascending(name)[Math.round(share * (this.size - 1))] ?? 0);
    return L.latLngBounds(at(trimmed), at(1 - trimmed));
  }
}

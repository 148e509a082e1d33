// Every place, as columns, with the most visited first.

const WORLD = 256;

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
    this.category = null;
  }

  at(row) {
    return Object.fromEntries(Object.entries(this.columns).map(([name, column]) => [name, column[row]]));
  }

  admits(row) {
    return this.category === null || this.columns.category?.[row] === this.category;
  }

  ascending(name) {
    return (this.sorted[name] ??= Float64Array.from(this.columns[name]).sort());
  }

  /** The share of places with a lower value. */
  standing(name, value) {
    const values = this.ascending(name);
    let [low, high] = [0, values.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (values[middle] < value) low = middle + 1;
      else high = middle;
    }
    return low / Math.max(values.length, 1);
  }

  /** The place within some pixels of a point, the admitted ones before any other. */
  nearest(map, latlng, pixels) {
    const scale = WORLD * 2 ** map.getZoom();
    const point = map.project(latlng);
    let [best, least] = [-1, pixels ** 2];
    for (let row = 0; row < this.size; row++) {
      const gap = (this.x[row] * scale - point.x) ** 2 + (this.y[row] * scale - point.y) ** 2;
      if (gap < least && this.admits(row)) [best, least] = [row, gap];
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
      if (inside && this.admits(row)) found.push(this.at(row));
    }
    return found;
  }

  /** Bounds around the bulk of the places, so that a few stray ones do not shrink the city. */
  bulk() {
    const at = (share) => ["lat", "lon"].map((name) => this.ascending(name)[Math.floor(share * this.size)] ?? 0);
    return L.latLngBounds(at(0.08), at(0.92));
  }
}

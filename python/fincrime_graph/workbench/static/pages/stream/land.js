// The world's countries as one SVG path, in Mercator's projection with a degree of longitude as its unit.
const RADIANS = Math.PI / 180;
const POLAR = 85;

export function project({ lat, lon }) {
  const north = Math.max(-POLAR, Math.min(POLAR, lat)) * RADIANS;
  return [lon, -Math.asinh(Math.tan(north)) / RADIANS];
}

export const kilometresPerUnit = (y) => (6371 * RADIANS) / Math.cosh(y * RADIANS);

/** The same longitude, by whole turns nearest to another. */
export const beside = (lon, other) => lon + 360 * Math.round((other - lon) / 360);

let loading;
export const land = () => (loading ??= fetch("vendor/countries.json").then((answer) => answer.json()).then(outline));

/** TopoJSON holds each border once, as steps, and a ring names it by ~index to run it backwards. */
function outline({ arcs, transform: { scale, translate }, objects }) {
  const borders = arcs.map((steps) => {
    let [x, y] = [0, 0];
    return steps.map(([dx, dy]) => project({ lon: (x += dx) * scale[0] + translate[0], lat: (y += dy) * scale[1] + translate[1] }));
  });
  const rings = objects.countries.geometries.flatMap(({ type, arcs = [] }) => (type === "Polygon" ? arcs : arcs.flat()));
  return rings.map((ring) => {
    const points = ring.flatMap((index) => (index < 0 ? borders[~index].toReversed() : borders[index]));
    let last = points[0][0];
    return `M${points.map(([x, y]) => `${(last = beside(x, last)).toFixed(2)} ${y.toFixed(2)}`).join(" ")}Z`;
  }).join("");
}

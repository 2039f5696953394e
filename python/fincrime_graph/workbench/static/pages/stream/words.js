// How alerts and times are written.
import { number, words } from "../../ui.js";

const TONES = { critical: "bad", high: "bad", medium: "warn", low: "info" };

export const tone = (alert) => (Object.hasOwn(TONES, alert.severity) ? TONES[alert.severity] : "info");
export const clock = (time) => new Date(time).toISOString().slice(11, 19);
export const position = ({ lat, lon }) => `${Math.abs(lat).toFixed(3)}° ${lat < 0 ? "S" : "N"} ${Math.abs(lon).toFixed(3)}° ${lon < 0 ? "W" : "E"}`;

export function ago(seconds) {
  const [size, unit] = [[86400, "d"], [3600, "h"], [60, "min"]].find(([each]) => seconds >= 2 * each) ?? [1, "s"];
  return `${Math.max(0, Math.round(seconds / size))} ${unit} ago`;
}

function written(value) {
  if (typeof value === "number") return number(Math.abs(value) >= 1000 && !Number.isInteger(value) ? value.toFixed(2) : value);
  if (typeof value === "boolean") return value ? "yes" : "no";
  return typeof value === "object" ? Object.values(value ?? {}).map(written).join(", ") : value;
}

const rounded = (value) => number(value.toFixed(Math.abs(value) < 100 ? 1 : 0));

function lasting(seconds) {
  const whole = Math.round(seconds);
  return whole < 60 ? `${rounded(seconds)} s` : `${number(Math.floor(whole / 60))} min ${whole % 60} s`;
}

// A number whose name has one of these words is written as that measure.
const MEASURES = new Map([["km", (km) => `${rounded(km)} km`], ["kmh", (kmh) => `${rounded(kmh)} km/h`], ["seconds", lasting]]);

/** `{distance_km: 12}` as `[["Distance", "12 km"]]`. */
export const findings = (evidence) =>
  Object.entries(evidence).filter(([, value]) => value != null).map(([key, value]) => {
    const parts = key.split("_");
    const unit = typeof value === "number" && parts.length > 1 && parts.find((part) => MEASURES.has(part));
    return unit ? [words(parts.filter((part) => part !== unit).join(" ")), MEASURES.get(unit)(value)] : [words(key), written(value)];
  });

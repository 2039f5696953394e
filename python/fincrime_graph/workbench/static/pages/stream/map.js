// Where alerts happened, with a line between the two places of a pair.
import { html, useEffect, useRef, useState } from "../../vendor/preact-htm.js";
import { number, words } from "../../ui.js";
import { beside, kilometresPerUnit, land, project } from "./land.js";
import { useSize } from "./size.js";
import { tone } from "./words.js";

// Pixels for a degree of longitude. By itself the map stays far enough away for a coast or border to show.
const [CLOSEST, CLOSEST_FIT, MARGIN, TOP] = [4000, 70, 44, 150];
const clamp = (value, low, high) => Math.max(low, Math.min(high, value));

function pointsOf(alert) {
  const points = alert.places.map(project);
  return points.map(([x, y]) => [beside(x, points[0][0]), y]);
}

function fitted(alerts, { width, height }) {
  const points = alerts.flatMap(pointsOf);
  if (!points.length) return { x: 10, y: -28, zoom: width / 360 };
  const [[west, east], [north, south]] = [0, 1].map((axis) => [Math.min, Math.max].map((pick) => pick(...points.map((p) => p[axis]))));
  const zoom = Math.min((width - 2 * MARGIN) / (east - west), (height - 2 * MARGIN) / (south - north), CLOSEST_FIT);
  return { x: (west + east) / 2, y: (north + south) / 2, zoom: Math.max(zoom, width / 400) };
}

/** It shows all `alerts`, or the `chosen` one, until the user moves it. */
export function AlertMap({ alerts, chosen, onChoose, note }) {
  const [box, size] = useSize();
  const [outline, setOutline] = useState("");
  const [moved, setMoved] = useState();
  const drag = useRef();
  useEffect(() => void land().then(setOutline), []);
  useEffect(() => setMoved(chosen?.places.length ? fitted([chosen], size) : undefined), [chosen?.alert_id]);
  const { width, height } = size;
  const view = moved ?? fitted(alerts, size);
  const move = (x, y, zoom) => setMoved({ x: clamp(x, -270, 270), y: clamp(y, -TOP, TOP), zoom });
  const pan = (dx, dy, from = view) => move(from.x + dx / from.zoom, from.y + dy / from.zoom, from.zoom);
  function zoomBy(factor, dx = 0, dy = 0) {
    const zoom = clamp(view.zoom * factor, width / 400, CLOSEST);
    move(view.x + dx / view.zoom - dx / zoom, view.y + dy / view.zoom - dy / zoom, zoom);
  }
  function wheel(event) {
    event.preventDefault();
    const { left, top } = box.current.getBoundingClientRect();
    const pixels = event.deltaY * (event.deltaMode ? 30 : 1);
    zoomBy(2 ** (-pixels / 250), event.clientX - left - width / 2, event.clientY - top - height / 2);
  }
  function dragged(event) {
    if (!event.buttons || !drag.current) return;
    const [dx, dy] = [drag.current.x - event.clientX, drag.current.y - event.clientY];
    // Less is the tremor of a click.
    if (Math.hypot(dx, dy) < 4) return;
    event.currentTarget.setPointerCapture(event.pointerId);
    pan(dx, dy, drag.current.view);
  }
  function pressed(event) {
    const steps = { ArrowLeft: [-60, 0], ArrowRight: [60, 0], ArrowUp: [0, -60], ArrowDown: [0, 60] }[event.key];
    const factor = { "+": 2, "=": 2, "-": 0.5 }[event.key];
    if ((!steps && !factor) || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    steps ? pan(...steps) : zoomBy(factor);
  }
  const onScreen = ([x, y]) => [(x - view.x) * view.zoom + width / 2, (y - view.y) * view.zoom + height / 2];
  const turns = [-360, 0, 360].filter((turn) => Math.abs(turn - view.x) < 192 + width / 2 / view.zoom);
  const others = alerts.filter((each) => each.places.length && each.alert_id !== chosen?.alert_id).toReversed();
  const mark = (alert) => html`<${Mark} key=${alert.alert_id} alert=${alert} points=${pointsOf(alert).map(onScreen)}
    isChosen=${alert === chosen} onChoose=${onChoose} />`;
  return html`<div class="map ${chosen?.places.length ? "has-chosen" : ""}" ref=${box}>
    ${width > 0 && html`
      <svg width=${width} height=${height} tabindex="0" role="img" aria-label="Map of alerts" onWheel=${wheel} onKeyDown=${pressed}
        onPointerDown=${(event) => (drag.current = { x: event.clientX, y: event.clientY, view })}
        onPointerMove=${dragged} onPointerUp=${() => (drag.current = null)}>
        ${turns.map((turn) => html`<path key=${turn} class="land" d=${outline} transform="translate(${onScreen([turn, 0])}) scale(${view.zoom})" />`)}
        ${others.map(mark)}${chosen?.places.length > 0 && mark(chosen)}
      </svg>
      <${Scale} kilometres=${kilometresPerUnit(view.y) / view.zoom} />`}
    <div class="map-buttons">
      <button aria-label="Zoom in" onClick=${() => zoomBy(2)}>+</button>
      <button aria-label="Zoom out" onClick=${() => zoomBy(0.5)}>−</button>
      <button aria-label="Show all alerts" title="Show all alerts" onClick=${() => (setMoved(), onChoose())}>
        <svg viewBox="0 0 24 24" aria-hidden="true"><path d="M4 9V4h5M15 4h5v5M20 15v5h-5M9 20H4v-5" /></svg>
      </button>
    </div>
    ${note && html`<p class="map-note">${note}</p>`}
    <span class="map-credit">Made with Natural Earth</span>
  </div>`;
}

/** The alert's own place comes first and is filled; that of the related transaction is a ring. */
const Mark = ({ alert, points: [own, related], isChosen, onChoose }) => html`
  <g class="mark ${tone(alert)} ${isChosen ? "chosen" : ""}" onClick=${() => onChoose(alert)}>
    <title>${words(alert.rule)}: ${alert.account_id}</title>
    ${related && html`<line x1=${related[0]} y1=${related[1]} x2=${own[0]} y2=${own[1]} />
      <circle class="related" cx=${related[0]} cy=${related[1]} r=${isChosen ? 5 : 3} />`}
    <circle cx=${own[0]} cy=${own[1]} r=${isChosen ? 7 : 4.5} />
  </g>`;

function Scale({ kilometres }) {
  const power = 10 ** Math.floor(Math.log10(kilometres * 100));
  const length = [5, 2, 1].map((step) => step * power).find((each) => each <= kilometres * 100) ?? power;
  return html`<span class="map-scale" style=${{ width: `${length / kilometres}px` }}>${number(length)} km</span>`;
}

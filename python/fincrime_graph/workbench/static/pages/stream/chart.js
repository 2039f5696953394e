// A figure with its last minutes, the newest at the right.
import { html, useState } from "../../vendor/preact-htm.js";
import { number } from "../../ui.js";
import { useSize } from "./size.js";
import { clock } from "./words.js";

const [LEFT, TOP, BOTTOM] = [36, 6, 18];
const short = new Intl.NumberFormat("en", { notation: "compact" }).format;

/** The least round number, whose half is whole too, that is no less. */
function ceiling(value) {
  const power = 10 ** Math.floor(Math.log10(Math.max(value, 1)));
  return [1, 2, 4, 6, 8, 10].map((step) => step * power).find((each) => each >= Math.max(value, 2));
}

/** `points` are `[time, value]` at even steps, the earliest first. A null value is a time when nothing ran. */
export function Chart({ title, value, unit, points, bars }) {
  const [box, { width, height }] = useSize();
  const [at, setAt] = useState();
  const top = ceiling(Math.max(0, ...points.map(([, each]) => each)));
  const slot = (width - LEFT) / points.length;
  const x = (index) => LEFT + slot * (index + 0.5);
  const y = (each) => height - BOTTOM - ((height - BOTTOM - TOP) * each) / top;
  const runs = [[]];
  points.forEach(([, each], index) => (each == null ? runs.push([]) : runs.at(-1).push([x(index), y(each)])));
  const pointed = points[at];
  const shown = pointed ? pointed[1] : value;
  return html`<div class="card chart">
    <div class="row apart"><h3>${title}</h3>${pointed && html`<span class="muted small">${clock(pointed[0])}</span>`}</div>
    <p><strong>${shown == null ? "–" : number(Math.round(shown))}</strong> <span class="muted small">${unit(Boolean(pointed))}</span></p>
    <div class="plot" ref=${box}>${width > 0 && html`
      <svg width=${width} height=${height} role="img" aria-label="${title} over time" onPointerLeave=${() => setAt()}
        onPointerMove=${(event) => setAt(Math.floor((event.clientX - box.current.getBoundingClientRect().left - LEFT) / slot))}>
        ${[0, top / 2, top].map((level) => html`
          <line class="level" x1=${LEFT} x2=${width} y1=${y(level)} y2=${y(level)} />
          <text x=${LEFT - 7} y=${y(level) + 4} text-anchor="end">${short(level)}</text>`)}
        <text x=${LEFT} y=${height - 2}>${clock(points[0][0])}</text>
        <text x=${width} y=${height - 2} text-anchor="end">${clock(points.at(-1)[0])}</text>
        ${bars
          ? runs.flat().map(([left, up]) => html`<rect x=${left - slot * 0.35} y=${up} width=${slot * 0.7} height=${y(0) - up} />`)
          : runs.filter((run) => run.length).map((run) => html`
            <polygon points="${run[0][0]},${y(0)} ${run.join(" ")} ${run.at(-1)[0]},${y(0)}" />
            <polyline points="${run[0]} ${run.join(" ")}" />`)}
        ${pointed && html`<line class="pointer" x1=${x(at)} x2=${x(at)} y1=${TOP} y2=${y(0)} />`}
      </svg>`}
    </div>
  </div>`;
}

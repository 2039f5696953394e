// A figure with its course over the dates.
import { html } from "../../vendor/preact-htm.js";
import { number } from "../../ui.js";

const [WIDTH, HEIGHT, MARGIN] = [200, 44, 4];

/** `points` are `[date, value]`, the earliest first. Bars stand on zero; a line spans its own range. */
export function Trend({ title, points, chosen, bars, format = number }) {
  const values = points.map(([, value]) => value);
  const at = points.findIndex(([day]) => day === chosen);
  const [low, high] = [bars ? 0 : Math.min(...values), Math.max(...values)];
  const slot = WIDTH / points.length;
  const x = (index) => slot * (index + 0.5);
  const y = (value) => HEIGHT - MARGIN - (HEIGHT - 2 * MARGIN) * (high > low ? (value - low) / (high - low) : bars ? 0 : 0.5);
  const width = Math.min(slot * 0.7, 16);
  const step = !bars && at > 0 ? values[at] - values[at - 1] : 0;
  return html`<div class="card trend">
    <span class="muted small">${title}</span>
    <strong>${at < 0 ? "–" : format(values[at])} ${step !== 0 && html`<small>${step > 0 ? "+" : "−"}${format(Math.abs(step))}</small>`}</strong>
    <svg viewBox="0 0 ${WIDTH} ${HEIGHT}" role="img" aria-label="${title} by date">
      ${!bars && html`<polyline points=${values.map((value, index) => `${x(index)},${y(value)}`).join(" ")} />`}
      ${points.map(([day, value], index) => html`<g class=${index === at ? "chosen" : ""}>
        <title>${day}: ${format(value)}</title>
        <rect class="reach" x=${slot * index} width=${slot} height=${HEIGHT} />
        ${bars
          ? html`<rect x=${x(index) - width / 2} y=${y(value)} width=${width} height=${HEIGHT - MARGIN - y(value) + 1.5} rx="1" />`
          : html`<circle cx=${x(index)} cy=${y(value)} r="3" />`}
      </g>`)}
    </svg>
  </div>`;
}

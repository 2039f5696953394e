// The stream as it runs: its rates, its workers and its latest alerts.
import { html, useContext, useEffect, useRef, useState } from "../vendor/preact-htm.js";
import { Me, useApi } from "../api.js";
import { Badge, Card, Empty, link, number, Page, Problem, replace, Spinner, Table, Value, words } from "../ui.js";
import { usePolling } from "./admin/polling.js";
import { Chart } from "./stream/chart.js";
import { AlertMap } from "./stream/map.js";
import { ago, clock, findings, position, tone } from "./stream/words.js";

const [POLL_MS, RETRY_MS, LATEST] = [1000, 5000, 100];
const SPANS = { 5: "Last 5 minutes", 15: "Last 15 minutes", 60: "Last hour" };
const TOTALS = { messages: "Messages", alerts: "Alerts", frauds: "Scored as fraud", late: "Late", duplicates: "Duplicates", dead_letters: "Dead letters" };

/** Asks again once it has an answer, so that a slow one is never given up. A failure leaves the last in place. */
function useLive(path, params, isPaused) {
  const { data, error, reload } = useApi(path, params);
  const [isAsking, setAsking] = useState(false);
  const last = useRef();
  last.current = data ?? last.current;
  useEffect(() => setAsking(false), [data, error]);
  usePolling(() => (setAsking(true), reload()), !isPaused && !isAsking && (data || error) && (error ? RETRY_MS : POLL_MS));
  return { data: error?.status === 403 ? undefined : last.current, error };
}

export default function Stream({ params }) {
  const [isPaused, setPaused] = useState(false);
  const minutes = Object.hasOwn(SPANS, params.minutes) ? params.minutes : "5";
  const { data: status, error } = useLive("api/stream", { minutes }, isPaused);
  const latest = useLive("api/stream/alerts", { limit: LATEST, rule: params.rule }, isPaused);
  const alive = status?.workers.filter((each) => each.is_alive).length;
  const [state, said] = error ? ["bad", "No answer"] : isPaused ? ["", "Paused"] : alive ? ["good", "Live"] : ["bad", "Stopped"];
  const actions = status?.has_run && html`
    <${Badge} tone=${state}><i class="pulse"></i>${said}<//>
    ${status.figures && html`<select aria-label="Period" value=${minutes} onChange=${(event) => replace("stream", { ...params, minutes: event.target.value })}>
      ${Object.entries(SPANS).map(([value, title]) => html`<option value=${value}>${title}</option>`)}
    </select>`}
    <button onClick=${() => setPaused(!isPaused)}>${isPaused ? "Resume" : "Pause"}</button>`;
  return html`<${Page} title="Stream" lead="Transactions as they come, and the alerts that they raise. Times are UTC." actions=${actions}>
    <${Problem} error=${error ?? latest.error} />
    ${!status ? !error && html`<${Spinner} />` : !status.has_run ? html`<${NotYet} />` : html`
      <${Trouble} status=${status} alive=${alive} />
      ${status.figures && html`<${Charts} ...${status.figures} />`}
      <${Alerts} latest=${latest.data} params=${params} today=${status.now.slice(0, 10)} />
      <div class="columns even">
        <${Workers} status=${status} />
        ${status.figures && html`<${Totals} totals=${status.figures.totals} />`}
      </div>`}
  <//>`;
}

const NotYet = () => html`<${Card}><div class="not-yet">
  <${Empty} title="No stream has run on this warehouse">Rates, alerts and a map appear here as soon as a worker starts.<//>
  <dl>
    <dt><code>fcg stream run --brokers HOST:PORT</code></dt><dd>Applies the rules and the fraud model to your Kafka topic.</dd>
    <dt><code>fcg stream demo</code></dt><dd>Shows it all on an invented bank, in a workbench of its own.</dd>
  </dl>
</div><//>`;

function Trouble({ status, alive }) {
  if (!alive) return html`<div class="notice warn">No worker is running. Messages wait in Kafka until one starts.</div>`;
  return !status.is_broker_reached && html`<div class="notice warn">The workers cannot reach the broker, so the lag is not known. They keep trying.</div>`;
}

function Charts({ points, step_seconds: step, messages_per_second: rate, lag }) {
  const of = (name) => points.map((point) => [point.at, point[name]]);
  const alerts = points.reduce((sum, point) => sum + point.alerts, 0);
  return html`<div class="charts">
    <${Chart} title="Rate" value=${rate} unit=${() => "messages a second"} points=${of("messages_per_second")} />
    <${Chart} title="Lag" value=${lag} unit=${() => "messages waiting"} points=${of("lag")} />
    <${Chart} title="Alerts" value=${alerts} unit=${(isOne) => (isOne ? `in ${step} seconds` : "in this period")} points=${of("alerts")} bars />
  </div>`;
}

function Alerts({ latest, params, today }) {
  const { is_restricted: isRestricted } = useContext(Me);
  const [chosen, setChosen] = useState();
  const [isPointedAt, setPointedAt] = useState(false);
  const [list, shown] = [useRef(), useRef([])];
  // Nobody can read or click a list that moves.
  if (!latest || !(chosen || (isPointedAt && shown.current.length))) shown.current = latest?.alerts ?? [];
  const alerts = shown.current;
  const hasNewer = latest?.alerts[0] && latest.alerts[0].alert_id !== alerts[0]?.alert_id;
  useEffect(() => list.current.querySelector("[aria-current=true]")?.scrollIntoView({ block: "nearest" }), [chosen]);
  const rules = [...new Set([...(latest?.rules ?? []), params.rule].filter(Boolean))];
  const filter = html`${hasNewer && html`<button class="quiet small" onClick=${() => setChosen()}>Show newer</button>`}
  <select aria-label="Rule" value=${params.rule ?? ""} onChange=${(event) => (setChosen(), replace("stream", { ...params, rule: event.target.value }))}>
    <option value="">All rules</option>${rules.map((rule) => html`<option value=${rule}>${words(rule)}</option>`)}
  </select>`;
  const note = latest && !latest.shows_places ? "Your role does not see where transactions happen." : chosen?.places.length === 0 && "This alert has no place.";
  return html`<div class="watch">
    <${Card} title="Latest alerts" actions=${filter} flush><div class="alerts" ref=${list}
      onPointerEnter=${() => setPointedAt(true)} onPointerLeave=${() => setPointedAt(false)}>
      ${!latest ? html`<${Spinner} />` : alerts.length === 0
        ? html`<${Empty} title="No alerts yet">${isRestricted ? "Those on accounts that you may see appear here." : "They appear here as they are raised."}<//>`
        : alerts.map((alert) => html`<${Alert} key=${alert.alert_id} alert=${alert} today=${today} isChosen=${alert === chosen}
            onChoose=${() => setChosen(alert === chosen ? undefined : alert)} />`)}
    </div><//>
    <${Card} flush><${AlertMap} alerts=${alerts} chosen=${chosen} onChoose=${setChosen} note=${note} /><//>
  </div>`;
}

function Alert({ alert, today, isChosen, onChoose }) {
  const day = alert.ts?.slice(0, 10);
  const account = html`<bdi>${alert.account_id}</bdi>`;
  return html`<article class="alert" aria-current=${isChosen} onClick=${(event) => event.target.closest("a, .whom") || onChoose()}>
    <${Badge} tone=${tone(alert)}>${words(alert.severity ?? "alert")}<//>
    <div class="grow">
      <div class="row">
        <button class="rule" aria-pressed=${isChosen}>${words(alert.rule)}</button>
        ${alert.account_key
          ? html`<a class="key" href=${link("entity", { key: alert.account_key, type: "account" })}>${account}</a>`
          : html`<span class="key" title="This account is not in the latest published date.">${account}</span>`}
        ${day && html`<time class="muted small">${day !== today && `${day} `}${clock(alert.ts)}</time>`}
      </div>
      <p class="findings small">${findings(alert.evidence).map(([name, value]) => html`<span><span class="muted">${name}</span> <bdi>${value}</bdi></span>`)}</p>
      ${isChosen && html`<${Whom} alert=${alert} />`}
    </div>
  </article>`;
}

const Whom = ({ alert }) => html`<dl class="whom small">
  ${alert.customers.map((each) => html`<dt>${each.role ? html`<bdi>${words(each.role)}</bdi>` : "Holder"}</dt><dd>
    <a href=${link("entity", { key: each.customer_key, type: "customer" })}><bdi>${each.name ?? each.customer_key}</bdi></a>
    ${each.phone && html` · <bdi>${each.phone}</bdi>`}
  </dd>`)}
  ${(alert.card_type || alert.masked_card) && html`<dt>Card</dt><dd><bdi>${words(alert.card_type ?? "")}</bdi> ${alert.masked_card}</dd>`}
  ${alert.places.length > 0 && html`<dt>Where</dt><dd>${alert.places.toReversed().map(position).join(", then ")}</dd>`}
  <dt>${alert.related_transaction_id ? "Transactions" : "Transaction"}</dt>
  <dd class="key"><${Value} of=${[alert.related_transaction_id, alert.transaction_id].filter(Boolean)} /></dd>
</dl>`;

function Workers({ status }) {
  const columns = [
    { title: "Worker", cell: (each) => html`<bdi class="key">${each.name}</bdi>` },
    { title: "State", cell: (each) => html`<${Badge} tone=${each.is_alive ? "good" : "bad"}>${each.is_alive ? "Alive" : "Gone"}<//>` },
    { title: "Partitions", cell: (each) => html`<${Value} of=${each.partitions} />` },
    ...(status.figures ? [{ title: "Lag", numeric: true, cell: (each) => html`<${Value} of=${number(each.lag)} />` }] : []),
    { title: "Last heard", numeric: true, cell: (each) => ago((new Date(status.now) - new Date(each.seen_at)) / 1000) },
  ];
  const topic = status.topic && html`<span class="muted small">Topic <bdi class="key">${status.topic}</bdi></span>`;
  return html`<${Card} title="Workers" actions=${topic} flush>
    <${Table} columns=${columns} rows=${status.workers} empty="No worker is running" />
  <//>`;
}

const Totals = ({ totals }) => html`<${Card} title="Since the stream began"><div class="totals">
  ${Object.entries(TOTALS).map(([name, title]) => html`<div><span class="muted small">${title}</span><strong>${number(totals[name])}</strong></div>`)}
</div><//>`;

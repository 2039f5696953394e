// The daily job: trends, each run, and what its date holds.
import { html, useContext, useState } from "../vendor/preact-htm.js";
import { Me, useApi } from "../api.js";
import { Badge, Card, counted, Empty, link, Loaded, moment, number, Page, replace, Table, Tabs, Value, words } from "../ui.js";
import { usePolling } from "./admin/polling.js";
import { Trend } from "./admin/trend.js";
import { typeName } from "./admin/words.js";

const [PAGE, MOST_RUNS, TREND_DATES] = [60, 1000, 30];
const STATUSES = {
  success: ["good", "Published"], running: ["info", "Running"], failed: ["bad", "Failed"],
  interrupted: ["bad", "Interrupted"], partial: ["warn", "Partly run"],
};
const GATES = {
  sources_checked: "Source declarations are valid", landed: "Files are whole and readable", access_checked: "Users and roles are valid", ruleset_problems: "Rulesets are valid",
  redaction_checked: "Redaction rules fit the graph", reconciliation_checked: "Rows and money reconcile",
};
const OUTCOMES = { passed: "good", overridden: "warn", failed: "bad", not_reached: "" };

const duration = (seconds) =>
  seconds == null ? "" : seconds < 9.95 ? `${seconds.toFixed(1)} s` : seconds < 120 ? `${Math.round(seconds)} s` : `${Math.round(seconds / 60)} min`;
const sum = (types, pick) => types.reduce((total, each) => total + pick(each), 0);
const totalOf = (day, field, value) => sum(day.types.filter((each) => each[field] === value), (each) => each.total);
const some = (count) => (count ? number(count) : html`<span class="faint">–</span>`);
const Status = ({ of }) => html`<${Badge} tone=${STATUSES[of][0]}>${STATUSES[of][1]}<//>`;

export default function Runs({ params }) {
  const [limit, setLimit] = useState(PAGE);
  const loading = useApi("api/runs", { limit });
  const dates = useApi("api/runs/dates", { limit: MOST_RUNS });
  const runs = loading.data ?? loading.earlier;
  usePolling(loading.reload, runs?.[0]?.status === "running" ? 3000 : 10000, runs);
  return html`<${Page} title="Runs" lead="What each business date brought, and how its run went. Times are UTC.">
    <${Loaded} from=${runs ? { data: runs } : loading}>${() => {
      const run = params.run ? runs.find((each) => each.run_id === params.run) : runs[0];
      const day = dates.data?.find((each) => each.business_date === run?.business_date);
      return html`
        <${Loaded} from=${dates}>${(days) => html`<${Trends} days=${days} runs=${runs} chosen=${(day ?? days[0]).business_date} />`}<//>
        <div class="runs">
          <nav class="card run-list" aria-label="Runs">
            ${runs.map((each) => html`<a href=${link("runs", { run: each.run_id, tab: params.tab })} aria-current=${each === run ? "true" : null}>
              <strong>${each.business_date}</strong><${Status} of=${each.status} />
              <span class="muted small">${moment(each.started_at)}</span><span class="muted small numeric">${duration(each.seconds)}</span>
            </a>`)}
            ${runs.length === limit && limit < MOST_RUNS && html`<button class="quiet" onClick=${() => setLimit(Math.min(limit * 4, MOST_RUNS))}>Earlier runs</button>`}
          </nav>
          ${run ? html`<${Run} run=${run} day=${day} params=${params} />` : html`<${Empty} title="That run is not among these" />`}
        </div>`;
    }}<//>
  <//>`;
}

function Trends({ days, runs, chosen }) {
  const from = Math.max(0, days.findIndex((each) => each.business_date === chosen) - TREND_DATES + 1);
  const shown = days.slice(from, from + TREND_DATES).reverse();
  const trend = (title, pick, more) => {
    const points = shown.map((day) => [day.business_date, pick(day)]).filter(([, value]) => value != null);
    return points.length > 0 && html`<${Trend} title=${title} points=${points} chosen=${chosen} ...${more} />`;
  };
  const published = (day) => runs.find((run) => run.status === "success" && run.business_date === day.business_date);
  return html`<div class="figures">
    ${trend("Entities", (day) => totalOf(day, "type", "entity"))}
    ${trend("Edges", (day) => totalOf(day, "element", "edge"))}
    ${trend("Changes", (day) => sum(day.types, (each) => each.inserted + each.updated + each.deleted), { bars: true })}
    ${trend("New for review", (day) => day.new_for_review, { bars: true })}
    ${trend("Rejected rows", (day) => day.rejected, { bars: true })}
    ${trend("Run time", (day) => published(day)?.seconds, { bars: true, format: duration })}
  </div>`;
}

function Run({ run, day, params }) {
  const { is_restricted: isRestricted, business_date: shown } = useContext(Me);
  const meanwhile = `The workbench shows ${shown}, as last published.`;
  const unfinished = {
    running: ["info", `Running for ${duration(run.seconds)}${run.models_left ? `, with ${counted(run.models_left, "model")} to go` : ""}.`],
    failed: ["bad", `The run of ${run.business_date} failed, and published nothing.`],
    interrupted: ["bad", "This run was stopped before it ended. The next run takes up its work."],
    partial: ["warn", "Only some stages ran, so nothing was published."],
  }[run.status];
  const tabs = { changes: "Counts and changes", ...(!isRestricted && { files: "Files" }), ...(day?.rejected != null && { rejects: "Rejected rows" }) };
  const tab = Object.hasOwn(tabs, params.tab ?? "") ? params.tab : "changes";
  return html`<div class="stack">
    ${unfinished && html`<div class="notice ${unfinished[0]}" role="status">
      <strong>${unfinished[1]}</strong> ${meanwhile}${run.message && html`<p class="reason"><bdi>${run.message}</bdi></p>`}
    </div>`}
    ${run.notices.length > 0 && html`<${Card} title="Notices"><div class="notices">
      ${run.notices.map(({ kind, message }) => html`
        <div><${Badge} tone=${["warning", "override"].includes(kind) ? "warn" : "info"}>${words(kind)}<//></div><bdi>${message}</bdi>`)}
    </div><//>`}
    ${Object.keys(run.stages).length > 0 && html`<div class="columns">
      <${Card} title="Gates"><div class="stack tight">
        ${run.gates.map(({ model, outcome }) => html`<div class="row apart">
          ${GATES[model] ?? words(model)}<${Badge} tone=${OUTCOMES[outcome]}>${words(outcome)}<//></div>`)}
      </div><//>
      <${Card} title="Stage times"><${Stages} stages=${run.stages} /><//>
    </div>`}
    ${run.status === "success" && day && html`
      <${Tabs} options=${tabs} value=${tab} onChange=${(tab) => replace("runs", { run: params.run, tab })} />
      ${tab === "changes" ? html`<${Changes} day=${day} />` : html`<${Load} day=${day.business_date} tab=${tab} />`}`}
    ${isRestricted && html`<p class="muted small">Counts are of the records that you may see. Your role is not shown files, gates, notices or why a run failed.</p>`}
  </div>`;
}

function Stages({ stages }) {
  const longest = Math.max(...Object.values(stages));
  return html`<div class="stages">${Object.entries(stages).map(([stage, seconds]) => html`
    <span>${words(stage)}</span><div><i style=${{ width: `${(seconds / longest) * 100}%` }}></i></div>
    <span class="numeric muted">${duration(seconds)}</span>`)}</div>`;
}

const Changes = ({ day }) => html`<div class="columns counts">
  ${["node", "edge"].map((element) => html`<${Card} flush><${Table} rows=${day.types.filter((each) => each.element === element)} empty="No ${element}s" columns=${[
    { title: `${words(element)}s`, cell: (row) => typeName(row.type) },
    { title: "In all", numeric: true, cell: (row) => number(row.total) },
    { title: "New", numeric: true, cell: (row) => some(row.inserted) },
    { title: "Changed", numeric: true, cell: (row) => some(row.updated) },
    { title: "Gone", numeric: true, cell: (row) => some(row.deleted) },
  ]} /><//>`)}
</div>`;

const FILES = [
  { title: "File", cell: (row) => html`<bdi class="key">${row.file}</bdi> ${row.status !== "loaded" && html`<${Badge}>${words(row.status)}<//>`}` },
  { title: "Into", cell: (row) => words(row.input_table) },
  ...Object.entries({ rows_read: "Read", rows_loaded: "Loaded", rows_rejected: "Rejected", rows_duplicate: "Repeats", values_ignored: "Bad values" })
    .map(([field, title]) => ({ title, numeric: true, cell: (row) => some(row[field]) })),
];
const REJECTS = [
  { title: "From", cell: (row) => html`<bdi class="key">${row.file ?? `${row.source}, ${row.input_table}`}</bdi>` },
  { title: "Reason", cell: (row) => html`<${Value} of=${row.reason} />` },
  { title: "Rows", numeric: true, cell: (row) => number(row.rows) },
  { title: "First line", numeric: true, cell: (row) => number(row.first_line) },
];

function Load({ day, tab }) {
  const load = useApi("api/runs/load", { business_date: day });
  return html`<${Loaded} from=${load}>${(data) => html`
    <${Card} flush><${Table} rows=${data[tab]} columns=${tab === "files" ? FILES : REJECTS}
      empty=${tab === "files" ? "No new file was loaded" : "No row was rejected"} /><//>
    ${data[tab].length === 200 && html`<p class="muted small">These are the 200 with the most rejected rows.</p>`}`}<//>`;
}

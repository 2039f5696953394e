// A person's requests for their data, or for its erasure.
import { html, useContext, useEffect, useState } from "../vendor/preact-htm.js";
import { api, Me, useApi } from "../api.js";
import { Badge, Card, counted, Empty, link, Loaded, moment, Page, replace, Table, toast, Value } from "../ui.js";
import { Person, RECORD_COLUMNS } from "./admin/person.js";
import { Progress, usePolling } from "./admin/polling.js";

const MOST_FOUND = 25;
const KINDS = { report: "Report", erasure: "Erasure", hold: "Legal hold" };
const STATES = {
  delivered: ["good", "Delivered"], erased: ["good", "Erased"], recorded: ["warn", "Not yet carried out"], running: ["info", "Erasing"],
  readmitted: ["", "Ended: a customer again"], standing: ["warn", "Standing"], released: ["", "Released"],
};

export default function Subjects({ params }) {
  const [recorded, setRecorded] = useState();
  if (useContext(Me).is_restricted) {
    return html`<${Page} title="Subject requests"><${Card}><${Empty} title="Not for your role">
      A request covers a person's data in every source, unredacted.<//><//><//>`;
  }
  // The person's page would ask for their key again after the erasure, and so put it back in the log.
  const onErasing = (answer) => (setRecorded(answer), replace("subjects"));
  return params.key
    ? html`<${Person} key=${params.key} recordKey=${params.key} onErasing=${onErasing} />`
    : html`<${Overview} recorded=${recorded} />`;
}

function Overview({ recorded }) {
  const made = useApi("api/subjects/requests");
  const following = useApi(useContext(Me).permissions.includes("erase") ? "api/subjects/erasure" : null);
  const job = following.data ?? following.earlier;
  usePolling(following.reload, job?.state === "running" && 1000, job);
  useEffect(() => void (job && job.state !== "running" && made.reload()), [job?.state]);
  const finish = (number) =>
    api("POST", "api/subjects/erasure/finish", { body: { number } }).then(following.reload, (error) => toast(error.message, { tone: "bad" }));
  const stateOf = (row) => (row.kind === "erasure" && job?.state === "running" && job.number === row.number ? "running" : row.state);
  const columns = [
    { title: "Request", cell: (row) => html`<span class="nowrap">${KINDS[row.kind]} ${row.number}</span>` },
    { title: "Person", cell: (row) => row.keys.length
      ? html`<a class="key" href=${link("subjects", { key: row.keys[0] })}><bdi>${row.keys[0]}</bdi></a>${row.record_count > 1 && html` <span class="muted small">and ${row.record_count - 1} more</span>`}`
      : html`<span class="muted">${counted(row.record_count, "record")}</span>` },
    { title: "Reason", cell: (row) => html`<div class="clipped"><${Value} of=${row.reason} /></div>` },
    { title: "By", cell: (row) => html`<bdi>${row.made_by ?? "The owner"}</bdi>` },
    { title: "When (UTC)", cell: (row) => html`<span class="nowrap">${moment(row.made_at)}</span>` },
    { title: "State", cell: (row) => html`<${Badge} tone=${STATES[stateOf(row)][0]}>${STATES[stateOf(row)][1]}<//>
      ${stateOf(row) === "recorded" && html` <button class="small" onClick=${() => finish(row.number)}>Finish</button>`}` },
  ];
  const isShown = job && (job.state !== "done" || job.remains.length > 0 || recorded?.number === job.number);
  return html`<${Page} title="Subject requests" lead="Give a person the data that is held on them, or erase it.">
    ${isShown && html`<${Erasing} job=${job} files=${recorded?.number === job.number ? recorded.files : []} finish=${finish} />`}
    <${Find} />
    <${Card} title="Requests" flush>
      <${Loaded} from=${made}>${(rows) => html`<${Table} columns=${columns} rows=${rows} empty="No request has been made" />`}<//>
    <//>
  <//>`;
}

const Erasing = ({ job, files, finish }) => html`
  <${Card} title="Erasure ${job.number}" actions=${job.state === "failed" && html`<button class="small" onClick=${() => finish(job.number)}>Try again</button>`}>
    <div class="stack tight">
      ${job.state === "running" && html`<${Progress} step=${job.step} />`}
      ${job.state === "done" && html`<div class="notice good">Erased from every date in the warehouse. Exports, backups and source systems are yours to clear.</div>`}
      ${job.failure && html`<div class="notice bad" role="alert">${job.failure.replace("Give the same command again", "Try again")}</div>`}
      ${job.remains.length > 0 && html`<div class="notice warn">${job.remains.join("\n")}</div>`}
      ${files.length > 0 && html`
        <p><strong>These landed files still hold the values.</strong> Copy the list now: it is not kept.</p>
        <div class="files">${files.map((file) => html`<div><bdi class="key">${file}</bdi></div>`)}</div>`}
    </div>
  <//>`;

// The name is asked for once and stays out of the address: a later erasure must find no copy of it.
function Find() {
  const [found, setFound] = useState();
  function find(event) {
    event.preventDefault();
    setFound({});
    api("GET", "api/subjects", { params: { q: event.target.q.value } }).then((data) => setFound({ data }), (error) => setFound({ error }));
  }
  const name = { title: "Name", cell: (row) => html`<a href=${link("subjects", { key: row.key })}><bdi>${row.name ?? "No name"}</bdi></a>` };
  return html`<${Card} title="Find the person" flush>
    <form class="row find" onSubmit=${find}>
      <input class="grow" name="q" aria-label="Person" placeholder="Name, birth date, identifier, email, phone or key" minlength="2" maxlength="300" required autocomplete="off" />
      <button class="primary" disabled=${found && !found.data && !found.error}>Find</button>
    </form>
    ${found && html`<${Loaded} from=${found}>${(rows) => html`
      <${Table} columns=${[name, ...RECORD_COLUMNS]} rows=${rows} empty="No record, past or present, has all those words" />
      ${rows.length === MOST_FOUND && html`<p class="muted small find">These are the first ${MOST_FOUND}. Add a word, such as a year of birth.</p>`}`}<//>`}
  <//>`;
}

// One person: confirming their records, their report, what keeps their data, and erasing it.
import { html, useContext, useState } from "../../vendor/preact-htm.js";
import { api, Me, useApi } from "../../api.js";
import { Badge, Card, counted, Dialog, Field, link, Loaded, Page, Problem, saveFile, Table, Value } from "../../ui.js";

export const RECORD_COLUMNS = [
  { title: "Record", cell: (row) => html`<bdi class="key">${row.key}</bdi> ${row.gone_on && html`<${Badge}>Left its source ${row.gone_on}<//>`}` },
  { title: "Born", cell: (row) => html`<span class="nowrap"><${Value} of=${row.date_of_birth} /></span>` },
  { title: "Identifier", cell: (row) => html`<${Value} of=${row.national_id} />` },
  { title: "Contact", cell: (row) => html`<${Value} of=${row.email ?? row.phone} />${row.email && row.phone && html`<div><${Value} of=${row.phone} /></div>`}` },
  { title: "Address", cell: (row) => html`<${Value} of=${[row.address, row.city].filter(Boolean)} />` },
];

const Reason = () => html`<${Field} label="Reason, such as the request's number"><textarea name="reason" rows="2" required></textarea><//>`;

export function Person({ recordKey, onErasing }) {
  const person = useApi("api/subjects/person", { key: recordKey });
  return html`
    <a class="small" href=${link("subjects")}>← Subject requests</a>
    <${Loaded} from=${person}>${(data) => html`<${Found} ...${data} recordKey=${recordKey} reload=${person.reload} onErasing=${onErasing} />`}<//>`;
}

function Found({ records, erasure, retention, holds, recordKey: key, reload, onErasing }) {
  const { permissions } = useContext(Me);
  const [ticked, setTicked] = useState([]);
  if (erasure) return html`<div class="notice info">Erasure ${erasure} covers this record.</div>`;
  const isConfirmed = records.every((each) => ticked.includes(each.key));
  const toggle = (given) => setTicked((last) => (last.includes(given) ? last.filter((each) => each !== given) : [...last, given]));
  const asked = { key, confirmed: records.map((each) => each.key) };
  const columns = [
    { title: "Theirs", cell: (row) => html`<input type="checkbox" aria-label="${row.key} is theirs" checked=${ticked.includes(row.key)} onChange=${() => toggle(row.key)} />` },
    { title: "Name", cell: (row) => (row.gone_on ? html`<${Value} of=${row.name} />` : html`<a href=${link("entity", { key: row.key, type: "customer" })}><${Value} of=${row.name} /></a>`) },
    ...RECORD_COLUMNS,
  ];
  return html`<${Page} title=${html`<bdi>${records.find((each) => each.key === key)?.name ?? key}</bdi>`}
    lead="Confirm each record first: a wrong merge must not disclose or erase someone else.">
    <${Card} title=${counted(records.length, "record")} flush
      actions=${html`<${Badge} tone=${isConfirmed ? "good" : "warn"}>${isConfirmed ? "Confirmed" : "Not yet confirmed"}<//>`}>
      <${Table} columns=${columns} rows=${records} />
    <//>
    ${records.length > 1 && !isConfirmed && html`<p class="muted small">If one is someone else's, split it off the entity and run the latest date again.</p>`}
    <div class="columns">
      ${permissions.includes("export") && html`<${Report} asked=${asked} isConfirmed=${isConfirmed} />`}
      ${permissions.includes("erase") && html`<${Erasure} ...${{ asked, isConfirmed, retention, holds, reload, onErasing }} />`}
    </div>
  <//>`;
}

function Report({ asked, isConfirmed }) {
  const [{ busy, error, made }, setState] = useState({});
  async function download(format, type) {
    setState({ busy: true });
    try {
      const { content, ...made } = await api("POST", "api/subjects/report", { body: { ...asked, format } });
      saveFile(new Blob([content], { type }), `personal-data.${format}`);
      setState({ made });
    } catch (error) {
      setState({ error });
    }
  }
  const notes = made && [...made.notes, ...(made.left_out.length ? [`Left out, since disclosures.csv does not list them: ${made.left_out.join(", ")}.`] : [])];
  return html`<${Card} title="Report"><div class="stack tight">
    <p>Everything that is held on them, with its origin and recipients. Other people's data, and whatever would tip off, is left out.</p>
    <div class="row">
      <button class="primary" disabled=${!isConfirmed || busy} onClick=${() => download("html", "text/html")}>Download as a page</button>
      <button disabled=${!isConfirmed || busy} onClick=${() => download("json", "application/json")}>Download as JSON</button>
      ${busy && html`<span class="muted" role="status">Gathering…</span>`}
    </div>
    <${Problem} error=${error} />
    ${made && html`<div class="notice good">Recorded as shared with the person. Read its documents and file names before you send it.</div>`}
    ${notes?.length > 0 && html`<div class="notice warn"><bdi>${notes.join("\n")}</bdi></div>`}
  </div><//>`;
}

function Erasure({ asked, isConfirmed, retention, holds, reload, onErasing }) {
  const [asking, ask] = useState();
  const post = (path, body) => api("POST", `api/subjects/${path}`, { body });
  const dialog = (title, submit, onSubmit, text) => html`
    <${Dialog} title=${title} submit=${submit} danger=${asking === "erase"} onSubmit=${onSubmit} onClose=${() => ask()}><p>${text}</p><${Reason} /><//>`;
  const isKept = retention.length + holds.length > 0;
  return html`<${Card} title="Erasure" actions=${html`<${Badge} tone=${isKept ? "warn" : "good"}>${isKept ? "Must be kept" : "Nothing stands in the way"}<//>`}>
    <div class="stack tight">
      ${!isKept && html`<p>No retention rule or legal hold keeps this person's data.</p>`}
      ${retention.map((rule) => html`<div class="kept"><bdi>${rule.replace(/^\S+ \((.*?)\):/, "$1:")}.</bdi></div>`)}
      ${holds.map((hold) => html`<div class="kept row apart">
        <span class="grow">Legal hold ${hold.number}, by <bdi>${hold.placed_by}</bdi> on ${hold.placed_on}: <${Value} of=${hold.reason} /></span>
        <button class="small" onClick=${() => ask(hold.number)}>Release…</button>
      </div>`)}
      <div class="row">
        <button class="danger" disabled=${isKept || !isConfirmed} onClick=${() => ask("erase")}>Erase…</button>
        <button onClick=${() => ask("hold")}>Place a legal hold…</button>
      </div>
    </div>
    ${asking === "erase" && dialog("Erase this person", "Erase for good", ({ reason }) => post("erasure", { ...asked, reason }).then(onErasing),
      `This removes ${counted(asked.confirmed.length, "record")} from every date, with the accounts that were theirs alone, and cannot be undone. It runs the latest date again, with the project's files as they are now.`)}
    ${asking === "hold" && dialog("Place a legal hold", "Place hold", ({ reason }) => post("holds", { key: asked.key, reason }).then(reload),
      "It stops the erasure of all these records until it is released.")}
    ${typeof asking === "number" && dialog(`Release legal hold ${asking}`, "Release", ({ reason }) => post("holds/release", { number: asking, reason }).then(reload),
      "It will no longer keep this person's data.")}
  <//>`;
}

// The ready questions, and one's answer.
import { html, useContext, useState } from "../vendor/preact-htm.js";
import { Me, request, useApi } from "../api.js";
import { Card, counted, Dialog, Empty, Field, go, link, Loaded, moment, number, Page, Problem, saveFile, Spinner, Table, Tabs, toast, Value, words } from "../ui.js";

const PAGE_ROWS = 25;
const SHOWN_IN_CELL = 3;

const titleOf = (question) => words(question.replace(/^fan_/, "fan-"));

/** `account_keys` as `Accounts`, and `first_at` as `First`. */
function heading({ name }) {
  const plain = name.replace(/entity_ids$/, "parties").replace(/entity_id$/, "party").replace(/^list_keys$/, "list entries");
  return words(plain.replace(/^chain_keys$/, "through").replace(/^transaction_keys$/, "transaction ids").replace(/_key(s?)$/, "$1").replace(/_at$/, ""));
}

export default function Questions({ params }) {
  const listed = useApi("api/questions");
  return html`
    <${Page} title="Questions" lead="Patterns in the graph, among the records that you may see.">
      <${Loaded} from=${listed}>${(questions) => {
        if (!questions.length) return html`<${Card}><${Empty} title="No questions are published yet">They come with the next run.<//><//>`;
        if (!params.question) return html`<${Gallery} questions=${questions} narrowedTo=${params.key} />`;
        const options = Object.fromEntries(questions.map(({ name }) => [name, titleOf(name)]));
        const description = questions.find(({ name }) => name === params.question)?.description;
        return html`
          <${Tabs} options=${options} value=${params.question} onChange=${(question) => go("questions", { question, key: params.key })} />
          <${Answer} params=${params} description=${description} />`;
      }}<//>
    <//>`;
}

const Gallery = ({ questions, narrowedTo }) => html`
  <div class="questions">
    ${questions.map(({ name, description }) => html`
      <a class="card" href=${link("questions", { question: name, key: narrowedTo })}>
        <h2>${titleOf(name)}</h2><p class="muted">${description}</p>
      </a>`)}
  </div>`;

function Answer({ params, description }) {
  const { question, key } = params;
  const offset = Math.max(0, parseInt(params.offset) || 0);
  const { data, error } = useApi("api/questions/answer", { question, key, offset, limit: PAGE_ROWS });
  const mayExport = useContext(Me).permissions.includes("export");
  const [isDownloading, setDownloading] = useState(false);
  function narrow(event) {
    event.preventDefault();
    go("questions", { question, key: event.target.elements.narrow.value.trim() });
  }
  const actions = html`
    <form class="row" onSubmit=${narrow}>
      <input key=${key} name="narrow" defaultValue=${key ?? ""} size="27" placeholder="A key, such as bank:C001" aria-label="Narrow by key" autocomplete="off" />
      <button>Narrow</button>
      ${key && html`<a href=${link("questions", { question })}>Show all</a>`}
    </form>
    ${mayExport && html`<button disabled=${!data?.total} onClick=${() => setDownloading(true)}>Download CSV</button>`}`;
  return html`
    <p>${description}</p>
    <${Problem} error=${error} />
    <${Card} title=${data ? counted(data.total, "result") : "Results"} actions=${actions} flush>
      ${data && html`<${Rows} answer=${data} params=${params} offset=${offset} />`}
      ${!data && !error && html`<div class="empty"><${Spinner} />The first answer of a business date takes longest.</div>`}
    <//>
    ${isDownloading && html`<${Download} params=${params} total=${data?.total} onClose=${() => setDownloading(false)} />`}`;
}

function Rows({ answer: { columns, rows, total, labels, accounts }, params, offset }) {
  const shown = columns.map((column, place) => ({
    title: heading(column),
    numeric: column.kind === "number",
    cell: (row) => html`<${Cell} key=${offset} kind=${column.kind} cell=${row[place]} labels=${labels} accounts=${accounts} />`,
  }));
  const turn = (by) => go("questions", { ...params, offset: Math.max(0, offset + by) || null });
  return html`
    <div class="answer"><${Table} columns=${shown} rows=${rows} empty=${params.key ? "No result names this key" : "Nothing was found"} /></div>
    ${(total > PAGE_ROWS || offset > 0) && html`
      <div class="row end answer-pages">
        <span class="muted">${number(Math.min(offset + 1, total))}–${number(Math.min(offset + PAGE_ROWS, total))} of ${number(total)}</span>
        <button class="small" disabled=${!offset} onClick=${() => turn(-PAGE_ROWS)}>Previous</button>
        <button class="small" disabled=${offset + PAGE_ROWS >= total} onClick=${() => turn(PAGE_ROWS)}>Next</button>
      </div>`}`;
}

function Cell({ kind, cell: { values, count }, labels, accounts }) {
  const [isOpen, setOpen] = useState(false);
  if (!count) return html`<${Value} />`;
  const shown = isOpen || count === SHOWN_IN_CELL + 1 ? values : values.slice(0, SHOWN_IN_CELL);
  const more = `${number(count - shown.length)} more`;
  return html`
    ${shown.map((value) => html`<div><${One} kind=${kind} value=${value} label=${labels[value]} isAccount=${kind === "account" && accounts.includes(value)} /></div>`)}
    ${count > shown.length && (isOpen
      ? html`<span class="muted small">${more} in the download</span>`
      : html`<button class="quiet more" onClick=${() => setOpen(true)}>${more}</button>`)}`;
}

function One({ kind, value, label, isAccount }) {
  if (kind === "number") return number(value);
  if (kind === "time") return html`<span class="nowrap">${moment(value)}</span>`;
  if (kind === "text") return html`<${Value} of=${value} />`;
  // A customer can have an account's key.
  if (isAccount) return html`<a href=${link("entity", { key: value, type: "account" })} title=${value}><${Value} of=${value} /></a>`;
  return html`<a href=${link("entity", { key: value })} title=${value}><${Value} of=${label ?? value} /></a>`;
}

function Download({ params: { question, key }, total, onClose }) {
  const me = useContext(Me);
  async function save({ recipient }) {
    const response = await request("POST", "api/questions/download", { body: { question, key, recipient } });
    saveFile(await response.blob(), `${question}-${me.business_date}.csv`);
    toast("Downloaded, and recorded as shared.");
  }
  return html`
    <${Dialog} title="Download ${counted(total, "result")}" submit="Download" onSubmit=${save} onClose=${onClose}>
      <p class="muted">The parties in the file are recorded as shared with this recipient, to fight financial crime.</p>
      <${Field} label="Recipient"><input name="recipient" required maxlength="200" placeholder="A team or an authority" /><//>
    <//>`;
}

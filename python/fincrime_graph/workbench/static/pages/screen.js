// Screens one name. The name stays out of the address, and so out of the browser's history.
import { html, useRef, useState } from "../vendor/preact-htm.js";
import { api, useApi } from "../api.js";
import { Badge, Card, counted, Empty, Field, link, Loaded, number, Page, Problem, Spinner, Table, Value, words } from "../ui.js";

const KINDS = { "": "Not known", person: "Person", organisation: "Organisation", vessel: "Vessel", aircraft: "Aircraft" };
const LISTS = { ofac: "OFAC", un: "UN", icij: "ICIJ", opensanctions: "OpenSanctions" };
const FINDINGS = {
  identifier: "Same identifier", "birth date": "Same birth date", "birth year": "Same birth year", address: "Same address",
  country: "Same country", "birth mistyped": "Birth date one slip apart", "birth apart": "Born years apart",
  "weak name": "Weak alias", "other kind": "Another kind of party",
};

const listName = (list) => (Object.hasOwn(LISTS, list) ? LISTS[list] : list);
const several = (text) => text.split(";").map((each) => each.trim()).filter(Boolean);

function period({ first, last }) {
  if (!first || !last || first === last) return first ?? last;
  const areYears = first.endsWith("01-01") && last.endsWith("12-31");
  return [...new Set([first, last].map((day) => (areYears ? day.slice(0, 4) : day)))].join(" to ");
}

export default function Screen() {
  const lists = useApi("api/lists");
  const [state, setState] = useState({});
  const latest = useRef();
  // A result must never stand beside values that it was not for.
  const settle = (next) => setState((latest.current = next));
  async function send(event) {
    event.preventDefault();
    const given = Object.fromEntries(new FormData(event.target));
    const body = { ...given, kind: given.kind || null, birth_date: given.birth_date || null };
    for (const name of ["other_names", "countries", "identifiers"]) body[name] = several(given[name]);
    const waiting = { busy: true };
    settle(waiting);
    const next = await api("POST", "screen", { body }).then((result) => ({ result }), (error) => ({ error }));
    if (latest.current === waiting) settle(next);
  }
  return html`
    <${Page} title="Screen a name" lead="Scored as the daily run scores a customer. No record is created.">
      <div class="screening">
        <${Card} title="Party">
          <form class="stack" autocomplete="off" onSubmit=${send} onInput=${() => settle({})} onReset=${() => settle({})}>
            <${Field} label="Name"><input name="name" required maxlength="1000" autofocus /><//>
            <${Field} label="Other names"><input name="other_names" placeholder="Separate several with ;" /><//>
            <div class="pair">
              <${Field} label="Kind"><select name="kind">${Object.entries(KINDS).map(([value, title]) => html`<option value=${value}>${title}</option>`)}</select><//>
              <${Field} label="Date of birth"><input name="birth_date" type="date" max="9999-12-31" /><//>
            </div>
            <${Field} label="Countries"><input name="countries" placeholder="GB; Cyprus" /><//>
            <${Field} label="Identifiers"><input name="identifiers" placeholder="Passport or registration numbers" /><//>
            <${Field} label="Address"><input name="address" maxlength="1000" /><//>
            <div class="row"><button class="primary grow" disabled=${state.busy}>Screen</button><button type="reset">Clear</button></div>
          </form>
        <//>
        <div class="stack">
          <${Outcome} ...${state} />
          <${Card} title=${state.result ? "Screened against" : "Lists"} flush>
            <${Loaded} from=${state.result ? { data: state.result } : lists}>${(data) => html`<${Lists} ...${data} />`}<//>
          <//>
        </div>
      </div>
    <//>`;
}

function Outcome({ busy, error, result }) {
  if (error) return html`<${Problem} error=${error} />`;
  if (busy) return html`<${Card}><${Spinner} /><//>`;
  if (!result) return html`<${Card}><${Empty} title="Enter a name">A birth date, country or identifier tells namesakes apart.<//><//>`;
  const { hits, lists } = result;
  const hasSanctions = lists.some(({ category }) => category === "sanctions");
  const tone = hits.length ? "bad" : hasSanctions ? "good" : "warn";
  return html`
    <div class="notice ${tone}" role="status">
      <strong>${hits.length ? counted(hits.length, "hit") : "No hits"}</strong> against ${lists.map(({ list }) => listName(list)).join(", ")}.
      ${!hasSanctions && " No sanctions list is loaded."}
    </div>
    ${hits.map((hit) => html`<${Hit} ...${hit} />`)}`;
}

function Hit({ list, list_key, list_type, category, score, route, listed_name, entry, evidence }) {
  const facts = Object.entries({
    "Listed also as": listed_name === entry.name ? [] : [listed_name],
    Kind: entry.kind ? [words(entry.kind)] : [],
    Born: entry.birth_dates.map(period),
    Countries: entry.countries,
    Identifiers: entry.identifiers,
    Addresses: entry.addresses,
    Programmes: entry.programs,
  }).filter(([, values]) => values.length);
  const title = html`<a href=${link("entity", { key: list_key, type: list_type })}><${Value} of=${entry.name} /></a> <span class="key">${list_key}</span>`;
  const actions = html`
    <${Badge} tone=${category === "sanctions" ? "bad" : "warn"}>${listName(list)} · ${category.replaceAll("_", " ")}<//>
    <${Badge}>${route === "auto" ? "Accepted without review" : "Needs review"}<//>
    <strong class="hit-score" title="Score">${score.toFixed(2)}</strong>`;
  return html`
    <${Card} title=${title} actions=${actions}>
      <dl class="hit-facts">
        <dt>Why</dt>
        <dd class="row">
          <${Badge} tone="info">Name ${evidence.name.toFixed(2)}<//>
          ${Object.entries(evidence.adjustments).map(([finding, worth]) => html`
            <${Badge} tone=${worth > 0 ? "info" : ""}>${FINDINGS[finding] ?? words(finding)} ${worth < 0 ? "−" : "+"}${Math.abs(worth).toFixed(2)}<//>`)}
        </dd>
        ${facts.map(([name, values]) => html`<dt>${name}</dt><dd><${Value} of=${values.join(" · ")} /></dd>`)}
      </dl>
    <//>`;
}

const LIST_COLUMNS = [
  { title: "List", cell: ({ list }) => listName(list) },
  { title: "Category", cell: ({ category }) => words(category) },
  { title: "Edition", cell: ({ date, version }) => html`${date} <span class="key" title=${version}>${version.slice(0, 8)}</span>` },
  { title: "Entries", numeric: true, cell: ({ entries }) => number(entries) },
  { title: "Threshold", numeric: true, cell: ({ threshold }) => threshold.toFixed(2) },
];

const Lists = ({ lists, not_loaded }) => html`
  <${Table} columns=${LIST_COLUMNS} rows=${lists} empty="No list is loaded, so no name can be screened" />
  ${not_loaded.length > 0 && html`<p class="lists-absent muted small">Not loaded: ${not_loaded.map(listName).join(", ")}</p>`}`;

// Search by name or identifier.
import { html, useContext, useLayoutEffect, useRef } from "../vendor/preact-htm.js";
import { Me, useApi } from "../api.js";
import { Badge, Card, counted, Empty, go, number, Page, Problem, replace, Tabs, Value } from "../ui.js";
import { address, Icon, look, offsetIn, Pager, propertyName, Waiting } from "./entity/parts.js";

const SIZE = 20;
const PAUSE_MS = 250;

export default function Search({ params }) {
  const { q = "", type, born } = params;
  const offset = offsetIn(params);
  const me = useContext(Me);
  const found = useApi("api/search", { q, type, born, offset, limit: SIZE });
  const form = useRef();
  const timer = useRef();
  const sent = useRef();

  // What is being typed stays, unless the address was changed from elsewhere.
  useLayoutEffect(() => {
    const { elements } = form.current;
    if (sent.current?.q !== q) elements.q.value = q;
    if (sent.current?.born !== (born ?? "")) elements.born.value = born ?? "";
    sent.current = null;
  }, [q, born]);
  useLayoutEffect(() => (form.current.elements.q.focus(), () => clearTimeout(timer.current)), []);
  function send(event) {
    event?.preventDefault();
    clearTimeout(timer.current);
    const { elements } = form.current;
    sent.current = { q: elements.q.value, born: /^[1-9]\d{3}$/.test(elements.born.value) ? elements.born.value : "" };
    replace("search", sent.current);
  }
  function typed() {
    clearTimeout(timer.current);
    timer.current = setTimeout(send, PAUSE_MS);
  }

  const shown = found.data ?? (found.earlier?.total ? found.earlier : undefined);
  return html`
    <${Page} title="Search" lead="Customers, accounts, counterparties, list entries and leaks">
      <form class="row search-form" ref=${form} onSubmit=${send} onInput=${typed}>
        <input class="grow" name="q" type="search" maxlength="300" autocomplete="off" aria-label="Search"
          placeholder=${me.is_redacted ? "Key, pseudonym or public name" : "Name, key, national ID, phone, email, account or card number"} />
        <input name="born" inputmode="numeric" maxlength="4" size="11" autocomplete="off" placeholder="Year of birth" aria-label="Year of birth" />
        <button class="primary">Search</button>
      </form>
      ${me.is_redacted && html`<div class="notice info">
        Your role sees redacted values, and you can search only what you are shown: keys, pseudonyms and the names on public lists.
        A masked name, or the real value behind a pseudonym, finds nothing.
      </div>`}
      ${found.error ? html`<${Problem} error=${found.error} />`
        : !q.trim() ? html`<${Card}><${Empty} title="Find a party, an account or a listed name">
            Typing slips, word order, accents and other scripts make no difference. Nor does the spacing of a number.<//><//>`
        : !shown ? html`<${Waiting} />`
        : html`<${Results} found=${shown} isStale=${!found.data} params=${{ q, type, born }} offset=${offset} />`}
    <//>`;
}

function Results({ found, isStale, params, offset }) {
  const counts = Object.entries(found.counts);
  const all = counts.reduce((sum, [, count]) => sum + count, 0);
  if (!all) return html`<${Card}><${Empty} title="Nothing found">Try fewer words, or the whole of an identifier.<//><//>`;
  const title = (name, count) => html`${name} <span class="faint">${number(count)}</span>`;
  const tabs = counts.map(([type, count]) => [type, title(type === "customer" ? "Customers" : look(type).many, count)]);
  return html`
    <${Tabs} options=${Object.fromEntries([["", title("All", all)], ...tabs])} value=${params.type ?? ""}
      onChange=${(type) => replace("search", { ...params, type })} />
    <${Card} flush>
      <div class="results" aria-busy=${isStale}>${found.results.map((result) => html`<${Result} ...${result} />`)}</div>
      ${found.results.length === 0 && html`<${Empty} title="Nothing of this kind" />`}
      <${Pager} offset=${offset} size=${SIZE} total=${found.total} onChange=${(offset) => go("search", { ...params, offset })} />
    <//>`;
}

function Result({ node, score, matched, records, facts }) {
  const kind = node.type === "entity" ? "Customer" : look(node.type).one;
  const told = facts.filter(({ value }) => value !== "****");
  return html`
    <a class="result" href=${address(node)}>
      <${Icon} type=${node.type} />
      <div>
        <div class="row"><strong><bdi>${node.label}</bdi></strong>${records > 1 && html`<${Badge} tone="info">${counted(records, "record")}<//>`}</div>
        <div class="muted small">${kind}${told.map(({ name, value }) => html` · ${/birth/.test(name) && "born "}<${Value} of=${value} />`)}</div>
      </div>
      <div class="small">
        ${matched.value !== node.label && html`<div><span class="muted">${propertyName(matched.name)} </span><mark><${Value} of=${matched.value} /></mark></div>`}
        <div class="key"><${Value} of=${matched.records} /></div>
      </div>
      <${Badge} tone=${score >= 0.99 ? "good" : ""}>${score >= 0.99 ? "Exact" : `${Math.round(score * 100)}%`}<//>
    </a>`;
}

// What a node's page first shows.
import { html } from "../../vendor/preact-htm.js";
import { useApi } from "../../api.js";
import { Badge, Card, Empty, link, Loaded, moment, number, percent, Problem, replace, Table, Value, words } from "../../ui.js";
import { address, KeyLink, NodeLink, ordered, propertyName, Rest, valueOf } from "./parts.js";

const SCREENED = ["entity", "customer", "derived_entity", "list_entry", "external_entity"];
const ALERTED = ["entity", "customer", "account", "case"];
const HIT_STATUS = { pending: ["warn", "To review"], accepted: ["bad", "Accepted"], rejected: ["good", "Cleared"] };

export function Overview({ profile, hits, params }) {
  const { node, ties, alerts } = profile;
  return html`
    <div class="columns overview">
      <div class="stack"><${Values} profile=${profile} params=${params} /></div>
      <div class="stack">
        ${SCREENED.includes(node.type) && html`<${Hits} hits=${hits} byRecord=${profile.members.total > 1} />`}
        ${ALERTED.includes(node.type) && html`<${Alerts} alerts=${alerts} />`}
        ${Object.entries(ties).map(([type, some]) => html`<${Ties} node=${node} type=${type} ties=${some} />`)}
        <${Metrics} node=${node} />
      </div>
    </div>`;
}

function Values({ profile: { node, facts }, params }) {
  const isGolden = node.type === "entity";
  const origins = useApi(params.origins && "api/entity/origins", { key: node.key, type: node.type });
  const toggle = html`<button class="small" onClick=${() => replace("entity", { ...params, origins: params.origins ? "" : "1" })}>
    ${!params.origins ? "Show files and lines" : origins.data || origins.error ? "Hide files and lines" : "Tracing…"}</button>`;
  const rows = ordered(facts).flatMap(({ name, value, records }) =>
    [value].flat().map((item, place) => ({ name, item, place, record: records[place] })));
  return html`
    <${Card} title=${isGolden ? "Golden record" : "Details"} actions=${toggle} flush>
      <${Problem} error=${origins.error} />
      <table class="values"><tbody>${rows.map(({ name, item, place, record }) => html`
        <tr class=${place ? "continued" : ""}>
          <th scope="row">${place === 0 && propertyName(name)}</th>
          <td>
            ${/^(customer|account|case|institution)_key$/.test(name) ? html`<${KeyLink} of=${item} type=${name.slice(0, -4)} />` : html`<${Value} of=${item} />`}
          </td>
          ${isGolden && html`<td class="numeric"><${KeyLink} of=${record} type="customer" /></td>`}
        </tr>
        ${origins.data && html`<tr class="continued"><th></th><td class="origins" colspan="2"><${Places} origins=${origins.data} name=${name} item=${item} /></td></tr>`}`)}
      </tbody></table>
    <//>`;
}

function Places({ origins, name, item }) {
  const all = origins.filter(({ property, line }) => property === name && line != null);
  const exact = all.filter(({ value }) => value === item);
  const places = new Set((exact.length ? exact : all).map(({ file, source, line }) => `${file ?? source}, line ${line}`));
  return [...(places.size ? places : ["No line is known"])].map((place) => html`<div class="origin"><bdi>${place}</bdi></div>`);
}

export const pairLink = ({ left_key: left, right_key: right }) => link("review", { left, right });

function Hits({ hits, byRecord }) {
  const columns = [
    { title: "Resembles", cell: ({ other, left_key: own }) => html`<${NodeLink} node=${other} />${byRecord && html`<div class="muted small">by <${KeyLink} of=${own} type="customer" /></div>`}` },
    { title: "List", cell: ({ kind, category }) => html`<span class="nowrap">${kind.toUpperCase()} <span class="muted">${category?.replaceAll("_", " ")}</span></span>` },
    { title: "Score", numeric: true, cell: ({ score }) => percent(score, "") },
    { title: "Status", cell: (hit) => html`<a href=${pairLink(hit)} title="Open the pair"><${Badge} tone=${HIT_STATUS[hit.status][0]}>${HIT_STATUS[hit.status][1]}<//></a>` },
  ];
  return html`<${Listed} title="Screening hits" some=${hits} columns=${columns} />`;
}

const SEVERITY = { medium: "warn", high: "bad", critical: "bad" };

const told = (evidence) => Object.entries(JSON.parse(evidence))
  .filter(([, value]) => value != null)
  .map(([name, value]) => `${words(name)}: ${typeof value === "string" ? value : JSON.stringify(value)}`)
  .join(" · ");

function Alerts({ alerts }) {
  const columns = [
    { title: "Alert", cell: ({ kind, key, title, severity, evidence }) => html`
      <a href=${address({ key, type: kind })}><bdi>${words(title ?? key)}</bdi></a>
      ${severity && html` <${Badge} tone=${SEVERITY[severity]}><bdi>${words(severity)}</bdi><//>`}
      ${evidence && html`<div class="muted"><bdi>${told(evidence)}</bdi></div>`}` },
    { title: "When", cell: ({ ts }) => html`<span class="nowrap">${moment(ts)}</span>` },
    { title: "Score", numeric: true, cell: ({ score }) => html`<${Value} of=${score?.toFixed(2)} />` },
    { title: "Case", cell: ({ case_key: key, case_status: status }) => html`<${KeyLink} of=${key} type="case" /> ${status && html`<${Badge}><bdi>${status}</bdi><//>`}` },
  ];
  return html`<${Listed} title="Alerts" some=${alerts} columns=${columns} />`;
}

function Ties({ node, type, ties }) {
  const named = (title) => ({ title, cell: (tie) => html`<${NodeLink} node=${tie.node} />` });
  const how = (tie) => html`<${Value} of=${tie.how.map(words)} />${tie.share != null && ` · ${tie.share}%`}`;
  if (type === "has_account" && node.type !== "account") {
    const kind = ({ facts }) => html`
      <${Value} of=${["account_type", "currency"].flatMap((name) => valueOf(facts, name) ?? []).map(words)} />
      ${valueOf(facts, "closed_on") && html` <${Badge}>Closed<//>`}`;
    const opened = ({ facts }) => html`<span class="nowrap"><${Value} of=${valueOf(facts, "opened_on")} /></span>`;
    const columns = [named("Account"), { title: "Kind", cell: kind }, { title: "Role", cell: how }, { title: "Opened", cell: opened }];
    return html`<${Listed} title="Accounts" some=${ties} columns=${columns} />`;
  }
  const title = { has_account: "Holders", address_of: node.type === "external_address" ? "At this address" : "Addresses" }[type];
  const way = { title: "Direction", cell: ({ direction }) => html`<span class="muted nowrap">${direction === "out" ? "From this party" : "To this party"}</span>` };
  const columns = [named("Name"), { title: "Role", cell: how }, ...(title ? [] : [way])];
  return html`<${Listed} title=${title ?? "Related parties"} some=${ties} columns=${columns} />`;
}

export const Listed = ({ title, some, columns }) =>
  some.total === 0
    ? html`<section class="card none"><h2>${title}</h2><span class="muted">None</span></section>`
    : html`<${Card} title=${html`${title} <span class="faint">${number(some.total)}</span>`} flush>
        <${Table} columns=${columns} rows=${some.items} /><${Rest} of=${some} />
      <//>`;

function Metrics({ node }) {
  const metrics = useApi("api/entity/metrics", { key: node.key, type: node.type });
  const columns = [
    { title: "Node", cell: (row) => html`<${NodeLink} node=${row.node} />` },
    { title: "Neighbours", numeric: true, cell: (row) => number(row.degree) },
    { title: html`<span title="The mean of all nodes is 1">PageRank</span>`, numeric: true, cell: (row) => row.pagerank.toFixed(2) },
    { title: html`<span title="The nodes in its community">Community</span>`, numeric: true, cell: (row) => number(row.community_size) },
    { title: html`<span title="The nodes that any path joins it to">Component</span>`, numeric: true, cell: (row) => number(row.component_size) },
  ];
  const date = metrics.data?.[0] && html`<span class="muted small">As of ${metrics.data[0].computed_on}</span>`;
  return html`<${Card} title="Network metrics" actions=${date} flush><${Loaded} from=${metrics}>${(rows) =>
    rows.length ? html`<${Table} columns=${columns} rows=${rows} />`
      : html`<${Empty} title="No metrics">They have not been computed since this node came, or rest on records that you cannot see.<//>`}
  <//><//>`;
}

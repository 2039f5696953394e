// Any node's page: an entity's, a record's, an account's, a counterparty's or a list entry's.
import { html, useEffect, useState } from "../vendor/preact-htm.js";
import { useApi } from "../api.js";
import { Badge, Card, counted, Empty, go, link, Page, Problem, Spinner, Tabs } from "../ui.js";
import { History, Transactions } from "./entity/activity.js";
import { Overview } from "./entity/overview.js";
import { address, Icon, look, NodeLink, Waiting } from "./entity/parts.js";
import { Records } from "./entity/records.js";

const PAYING = ["entity", "customer", "account", "derived_entity"];
const EARLIER = { retired: "was retired", former: "is from a former system", withdrawn: "was withdrawn" };

export default function Entity({ params }) {
  const page = useApi(params.key && "api/entity", { key: params.key, type: params.type });
  if (!params.key || page.error?.status === 404) return html`<${Missing} params=${params} />`;
  if (page.error) return html`<${Problem} error=${page.error} />`;
  if (!page.data) return html`<${Waiting} />`;
  const { profile, earlier_id: earlier } = page.data;
  const notice = earlier && html`<div class="notice warn">
    The ID <bdi>${params.key}</bdi> ${EARLIER[earlier]}. ${profile ? "This is the entity that its records belong to now." : "None of its records is left for you to see."}
    ${profile && html` <a href=${link("entity", { key: params.key, tab: "history" })}>History of that ID</a>`}
  </div>`;
  if (!profile) return html`<${Page} title=${html`<bdi>${params.key}</bdi>`}>${notice}<${History} of=${params.key} params=${params} /><//>`;
  return html`<${Found} key=${profile.node.id} ...${page.data} notice=${notice} params=${params} reload=${page.reload} />`;
}

function Missing({ params }) {
  const { key, tab } = params;
  return html`
    <${Card}><${Empty} title="Nothing has this key">
      It may have been deleted, or lie outside what you may see. <a href=${link("search", { q: key })}>Search</a>
      ${key && html`, or <a href=${link("entity", { key, tab: "history" })}>look for its history</a>`}.
    <//><//>
    ${key && tab === "history" && html`<${History} of=${key} params=${params} />`}`;
}

function Found({ profile, hits, others, notice, params, reload }) {
  const { node, entity, members, alerts } = profile;
  const tabs = {
    overview: "Overview",
    network: "Network",
    ...(node.type === "entity" && { records: html`Records <span class="faint">${members.total}</span>` }),
    ...(PAYING.includes(node.type) && { transactions: "Transactions" }),
    history: "History",
  };
  const tab = Object.hasOwn(tabs, params.tab) ? params.tab : "overview";
  const count = (status) => hits.items.filter((hit) => hit.status === status).length;
  const title = html`<span class="entity-title"><${Icon} type=${node.type} /><bdi>${node.label}</bdi></span>`;
  const lead = html`
    ${look(node.type).one} · <bdi class="key">${node.key}</bdi>
    ${entity && html` · part of <${NodeLink} node=${entity} />`}
    ${others.map((other) => html` · <a href=${address(other)}>${look(other.type).one} with the same key</a>`)}`;
  const actions = html`
    ${count("accepted") > 0 && html`<${Badge} tone="bad">${counted(count("accepted"), "accepted hit")}<//>`}
    ${count("pending") > 0 && html`<${Badge} tone="warn">${counted(count("pending"), "hit")} to review<//>`}
    ${alerts.total > 0 && html`<${Badge} tone="info">${counted(alerts.total, "alert")}<//>`}`;
  return html`
    <${Page} title=${title} lead=${lead} actions=${actions}>
      ${notice}
      <${Tabs} options=${tabs} value=${tab} onChange=${(tab) => go("entity", { key: node.key, type: node.type, tab })} />
      ${tab === "overview" && html`<${Overview} profile=${profile} hits=${hits} params=${params} />`}
      ${tab === "network" && html`<${Network} node=${node} members=${members.items} />`}
      ${tab === "records" && html`<${Records} profile=${profile} onDecided=${reload} />`}
      ${tab === "transactions" && html`<${Transactions} node=${node} params=${params} />`}
      ${tab === "history" && html`<${History} of=${params.key} params=${params} />`}
    <//>`;
}

/** Cytoscape is larger than all other scripts together, so it is loaded when the tab is opened. */
function Network(props) {
  const [{ View, error }, setState] = useState({});
  useEffect(() => void import("./entity/network.js").then(({ Network }) => setState({ View: Network }), (error) => setState({ error })), []);
  return View ? html`<${View} ...${props} />` : error ? html`<${Problem} error=${error} />` : html`<${Spinner} />`;
}

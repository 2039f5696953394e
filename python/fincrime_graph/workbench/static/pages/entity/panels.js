// The details beside the graph.
import { html } from "../../vendor/preact-htm.js";
import { useApi } from "../../api.js";
import { Badge, counted, Empty, link, Loaded, moment, Value } from "../../ui.js";
import { money } from "./activity.js";
import { address, edgeName, Facts, Icon, look, NodeLink, Pager, Rest, several, valueOf, wayOf } from "./parts.js";
import { groupId, PAGE, WHOLE } from "./picture.js";

const Head = ({ type, title, children }) => html`
  <div class="panel-head">${type && html`<${Icon} type=${type} />`}<div><h2><bdi>${title}</bdi></h2><p class="muted small">${children}</p></div></div>`;

const Choice = ({ type, label, note, hasHit, onClick }) => html`
  <button class="choice" onClick=${onClick}>
    <${Icon} type=${type} /><bdi class="grow">${label}</bdi>${hasHit && html`<${Badge} tone="bad">Hit<//>`}<span class="faint small">${note}</span>
  </button>`;

const neighbourChoices = (group, onChoose) => group.neighbours.map(({ node, edges, has_hit }) => html`
  <${Choice} type=${node.type} label=${node.id === group.of ? "No other side, as with cash" : node.label} hasHit=${has_hit} note=${edges > 1 && `×${edges}`} onClick=${() => onChoose(node.id)} />`);


export function NodePanel({ node, isRoot, groups, onChoose, onExpand, onCollapse }) {
  const page = useApi("api/entity", { key: node.key, type: node.type });
  return html`
    <${Head} type=${node.type} title=${node.label}>${look(node.type).one}<//>
    <div class="row">
      ${!isRoot && html`<a class="button small" href=${address(node)}>Open page</a>`}
      <button class="small" onClick=${groups ? onCollapse : onExpand}>${groups ? "Collapse" : "Expand"}</button>
    </div>
    ${[...Map.groupBy(groups ?? [], wayOf)].map(([way, alike]) => html`<div>
      <h3>${way}</h3>
      ${alike.map((group) => group.nodes <= WHOLE ? neighbourChoices(group, onChoose) : html`
        <${Choice} type=${group.node_type} label=${several(group.nodes, group.node_type)} onClick=${() => onChoose(groupId(group))} />`)}
    </div>`)}
    <${Loaded} from=${page}>${({ profile }) => html`<div><h3>Details</h3><${Facts} facts=${profile.facts} /></div>`}<//>`;
}

export const GroupPanel = ({ group, of, onChoose, onTurn }) => html`
  <${Head} type=${group.node_type} title=${several(group.nodes, group.node_type)}>
    ${wayOf(group)} · <bdi>${of.label}</bdi> · ${counted(group.edges, "edge")}
  <//>
  <div><h3>Those with a hit first, then the busiest</h3>${neighbourChoices(group, onChoose)}</div>
  <${Pager} offset=${group.offset ?? 0} size=${PAGE} total=${group.nodes} onChange=${onTurn} />`;

export function EdgePanel({ edge: { type, source, target, count }, nodes }) {
  const found = useApi("api/graph/edges", { edge_type: type, source, target });
  const [from, to] = [source, target].map((id) => nodes.get(id).node);
  const payment = (facts) => html`<div class="row apart small">
    <span class="muted">${moment(valueOf(facts, "ts"))} · <${Value} of=${valueOf(facts, "channel")} /></span>
    <span class="numeric">${money(valueOf(facts, "amount"))} <${Value} of=${valueOf(facts, "currency")} /></span>
  </div>`;
  return html`
    <${Head} title=${edgeName(type)}>${counted(count, type === "transaction" ? "payment" : "edge")}<//>
    <dl class="facts"><dt>From</dt><dd><${NodeLink} node=${from} /></dd><dt>To</dt><dd><${NodeLink} node=${to} /></dd></dl>
    ${["screening_hit", "similar_to"].includes(type) && html`
      <div><a class="button small" href=${link("review", { left: from.key, right: to.key })}>Open the pair</a></div>`}
    <${Loaded} from=${found}>${(some) => html`<div class="parallel">
      ${some.items.map((facts) => type === "transaction"
        ? html`<details><summary>${payment(facts)}</summary><${Facts} facts=${facts} /></details>`
        : facts.length > 0 && html`<${Facts} facts=${facts} />`)}
      <${Rest} of=${some} />
    </div>`}<//>`;
}

export function PathPanel({ steps, hops, onChoose }) {
  if (!steps.length) {
    return html`<${Empty} title="No path found">No party on these lists is within ${hops} steps, by the edges that are shown.<//>`;
  }
  return html`
    <${Head} title="Path to a listed party">${counted(steps.length - 1, "step")}, and none is shorter<//>
    <ol class="steps">${steps.map((step) => html`<li>
      ${step.edge_type && html`<span class="muted small">${wayOf(step)}${step.edges > 1 && ` ×${step.edges}`}</span>`}
      <${Choice} type=${step.node.type} label=${step.node.label} note=${step.degree > 50 && counted(step.degree, "neighbour")} onClick=${() => onChoose(step.node.id)} />
    </li>`)}</ol>`;
}

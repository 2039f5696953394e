// The queue's views, filters and rows.
import { html, useEffect, useRef } from "../../vendor/preact-htm.js";
import { Badge, counted, Empty, go, Loaded, number, percent, Tabs, Value } from "../../ui.js";
import { age, done, idOf, keysOf, rulesetName } from "./words.js";

export const PAGE = 50;
// From this many days a pair's age stands out.
const OLD = 7;

const VIEWS = {
  open: ["Open", () => ({})],
  mine: ["Mine", (me) => ({ assigned_to: me.user })],
  escalated: ["Escalated", () => ({ escalated: true })],
  awaiting: ["Second approval", () => ({ state: "awaiting" })],
  reopened: ["Reopened", () => ({ state: "reopened" })],
  accepted: ["Accepted", () => ({ state: "accepted" })],
  rejected: ["Rejected", () => ({ state: "rejected" })],
};
const FILTERS = ["text", "kind", "ruleset", "min_score", "min_age", "unassigned", "order"];
const viewOf = (params) => (Object.hasOwn(VIEWS, params.view) ? params.view : "open");
const given = (params) => Object.fromEntries(FILTERS.map((name) => [name, params[name]]));

export const filtersOf = (params, me) =>
  ({ ...given(params), ...VIEWS[viewOf(params)][1](me), offset: Number(params.offset) || 0, limit: PAGE });

export function Views({ params, counts = {} }) {
  const titles = Object.entries(VIEWS).map(([name, [title]]) =>
    [name, html`${title}${counts[name] > 0 && html`<span class="badge">${number(counts[name])}</span>`}`]);
  return html`<${Tabs} options=${Object.fromEntries(titles)} value=${viewOf(params)} onChange=${(view) => go("review", { ...given(params), view })} />`;
}

export function Filters({ params, rulesets }) {
  const set = (name) => ({ target }) => {
    target.blur();
    go("review", { view: params.view, ...given(params), [name]: target.value.trim() });
  };
  const choice = (name, label, options) => html`
    <select aria-label=${label} value=${params[name] ?? ""} onChange=${set(name)}>
      ${options.map(([value, title]) => html`<option value=${value}>${title}</option>`)}
    </select>`;
  return html`
    <div class="row review-filters">
      <input key=${params.text} type="search" aria-label="Name or key" placeholder="Name or key" defaultValue=${params.text} onChange=${set("text")} />
      ${choice("kind", "Kind", [["", "Matches and hits"], ["match", "Matches"], ["hit", "Hits"]])}
      ${choice("ruleset", "Ruleset or list", [["", "Any ruleset or list"], ...rulesets.map((name) => [name, rulesetName(name)])])}
      ${choice("min_score", "Score", [["", "Any score"], ...[0.95, 0.9, 0.8, 0.6].map((least) => [least, `From ${percent(least)}`])])}
      ${choice("min_age", "Age", [["", "Any age"], ...[1, 3, OLD, 30].map((days) => [days, `From ${counted(days, "day")}`])])}
      ${choice("unassigned", "Assignment", [["", "Assigned or not"], ["true", "Unassigned"]])}
      ${choice("order", "Order", [["", "By priority"], ["oldest", "Oldest first"], ["newest", "Newest first"], ["lowest", "Lowest score first"]])}
      ${FILTERS.some((name) => params[name]) && html`<button class="quiet" onClick=${() => go("review", { view: params.view })}>Reset</button>`}
    </div>`;
}

export const Flags = ({ item }) => html`
  ${item.is_sanctions && html`<${Badge} tone="bad">Sanctions<//>`}
  ${item.status === "accepted" && html`<${Badge} tone="good">${item.decision_id ? done("approve", item) : "automatic"}<//>`}
  ${item.status === "rejected" && html`<${Badge}>${done("reject", item)}<//>`}
  ${item.reopened_by && html`<${Badge} tone="warn">Reopened<//>`}
  ${item.awaiting && html`<${Badge} tone="info">Second approval<//>`}
  ${item.escalated_by && html`<${Badge} tone="warn">Escalated<//>`}
  ${item.assigned_to && html`<${Badge} tone="info"><bdi>@${item.assigned_to}</bdi><//>`}`;

export function List({ from, offset, place, ticked, onTick, onOpen, onPage, onBulk }) {
  const rows = useRef();
  const { items = [], total } = from.data ?? {};
  useEffect(() => rows.current?.children[place]?.scrollIntoView({ block: "nearest" }), [place]);
  const isTicked = (item) => ticked.has(idOf(keysOf(item)));
  const bulk = { approve: "Approve", reject: "Reject", assign: "Assign", escalate: "Escalate" };
  return html`
    <section class="card review-list" aria-label="The queue">
      <header>
        ${onTick && html`<input type="checkbox" aria-label="Select all" checked=${items.length > 0 && items.every(isTicked)}
          onChange=${(event) => onTick(items, event.target.checked)} />`}
        ${ticked.size
          ? html`<strong class="grow">${ticked.size}</strong>
              ${Object.entries(bulk).map(([action, title]) => html`<button class="small" onClick=${() => onBulk(action)}>${title}</button>`)}`
          : html`<span class="grow muted">
                ${total > PAGE && `${number(offset + 1)}–${number(offset + items.length)} of `}${total != null && counted(total, "pair")}
              </span>
              ${total > PAGE && html`
                <button class="small" aria-label="Previous page" disabled=${!offset} onClick=${() => onPage(Math.max(0, offset - PAGE))}>‹</button>
                <button class="small" aria-label="Next page" disabled=${offset + PAGE >= total} onClick=${() => onPage(offset + PAGE)}>›</button>`}`}
      </header>
      <${Loaded} from=${from}>${() => !items.length
        ? html`<${Empty} title="Nothing here">No pair fits this view and these filters.<//>`
        : html`<ol ref=${rows} class="review-scroll">${items.map((item, n) => html`
            <li key=${idOf(keysOf(item))} aria-current=${n === place}>
              ${onTick && html`<input type="checkbox" aria-label="Select" checked=${isTicked(item)} onChange=${(event) => onTick([item], event.target.checked)} />`}
              <button onClick=${() => onOpen(keysOf(item))}>
                <strong><${Value} of=${item.left_label ?? item.left_key} /></strong><strong class="numeric">${percent(item.score)}</strong>
                <span><${Value} of=${item.right_label ?? item.right_key} /></span>
                <span class="numeric small ${item.age_days >= OLD ? "review-old" : "muted"}">${item.age_days != null && age(item.age_days)}</span>
                <span class="review-flags"><span class="muted small">${item.rulesets.map(rulesetName).join(" · ")}</span><${Flags} item=${item} /></span>
              </button>
            </li>`)}</ol>`}<//>
    </section>`;
}

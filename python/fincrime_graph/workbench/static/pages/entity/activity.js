// A node's transactions and its history.
import { html } from "../../vendor/preact-htm.js";
import { useApi } from "../../api.js";
import { Badge, Card, go, Loaded, moment, Table, Value, words } from "../../ui.js";
import { KeyLink, NodeLink, offsetIn, Pager, propertyName } from "./parts.js";

const SIZE = 50;
const CHANGES = 200;
const TONES = { added: "good", new: "good", removed: "bad", deleted: "bad", changed: "info", merged: "warn", split: "warn" };

const pager = (params, size, total) =>
  html`<${Pager} offset=${offsetIn(params)} size=${size} total=${total} onChange=${(offset) => go("entity", { ...params, offset })} />`;

/** From the text, since a double would round a large amount. */
export const money = (amount) =>
  /^\d+(\.\d+)?$/.test(amount) ? new Intl.NumberFormat("en", { minimumFractionDigits: 2, maximumFractionDigits: 8 }).format(amount) : amount;

export function Transactions({ node, params }) {
  const found = useApi("api/entity/transactions", { key: node.key, type: node.type, limit: SIZE, offset: offsetIn(params) });
  const amount = (title, ...ways) => ({ title, numeric: true, cell: (row) => ways.includes(row.direction) && money(row.amount) });
  const columns = [
    { title: "Time (UTC)", cell: ({ ts }) => html`<span class="nowrap">${moment(ts)}</span>` },
    ...(["entity", "customer"].includes(node.type) ? [{ title: "Account", cell: ({ account }) => html`<${NodeLink} node=${account} />` }] : []),
    { title: "Other side", cell: ({ other, direction }) => other
      ? html`<${NodeLink} node=${other} /> ${direction === "own" && html`<${Badge}>Own account<//>`}` : html`<span class="faint">None named</span>` },
    { title: "Channel", cell: ({ channel }) => html`<${Value} of=${channel && words(channel)} />` },
    amount("Paid", "out", "own"),
    amount("Received", "in"),
    { title: "Currency", cell: ({ currency }) => html`<${Value} of=${currency} />` },
  ];
  return html`<${Card} flush><${Loaded} from=${found}>${({ total, items }) => html`
    <${Table} columns=${columns} rows=${items} empty="No transactions in the graph's window" />${pager(params, SIZE, total)}`}
  <//><//>`;
}

export function History({ of, params }) {
  const found = useApi("api/entity/history", { key: of, limit: CHANGES, offset: offsetIn(params) });
  return html`<${Loaded} from=${found}>${({ total, items }) => html`
    ${[...Map.groupBy(items, (change) => change.business_date)].map(([day, changes]) => html`
      <${Card} title=${day} flush><table class="history"><tbody>
        ${[...Map.groupBy(changes, ({ subject, key, change }) => `${subject} ${key} ${change}`).values()].map((each) => html`<${Change} parts=${each} />`)}
      </tbody></table><//>`)}
    ${total > CHANGES && html`<${Card} flush>${pager(params, CHANGES, total)}<//>`}`}<//>`;
}

function Change({ parts }) {
  const [{ subject, key, change }] = parts;
  const values = parts.filter(({ property }) => property);
  const keys = subject === "golden record" ? [] : key.split(" / ").map((each) => (/^\d+$/.test(each) ? `entity:${each}` : each));
  const list = html`<dl class="facts">${values.map(({ property, before, after }) => html`
    <dt>${propertyName(property)}</dt>
    <dd>${change === "changed" && html`<del><${Value} of=${before} /></del> → `}<${Value} of=${after} /></dd>`)}</dl>`;
  return html`<tr>
    <td><${Badge} tone=${TONES[change]}>${words(change)}<//></td>
    <td>${words(subject)}${keys.map((each) => html`<div><${KeyLink} of=${each} /></div>`)}</td>
    <td>${change === "added" && values.length > 4 ? html`<details><summary>${values.length} values</summary>${list}</details>` : list}</td>
  </tr>`;
}

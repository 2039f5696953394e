// The review page's forms. Each acts on `rows` as they were shown `at` one moment.
import { html, useContext } from "../../vendor/preact-htm.js";
import { api, Me, useApi } from "../../api.js";
import { Badge, counted, Dialog, Field, link, Loaded, Table, Value, words } from "../../ui.js";
import { done, idOf, keysOf, REASONS } from "./words.js";

const sending = (path, { rows, at, onDone }, body) => async (form) =>
  onDone(await api("POST", `api/review/${path}`, { body: { pairs: rows.map(keysOf), ...at, ...body(form) } }), rows);
const these = (rows) => (rows.length > 1 ? counted(rows.length, "pair") : "this pair");

const Reason = ({ quick = [] }) => html`
  <${Field} label="Reason">
    <input name="reason" list="quick-reasons" required maxlength="10000" autocomplete="off" />
    <datalist id="quick-reasons">${quick.map((text) => html`<option value=${text} />`)}</datalist>
  <//>`;

export function Bulk(props) {
  const { action, rows, onClose } = props;
  const sanctions = rows.filter((row) => row.is_sanctions).length;
  return html`
    <${Dialog} title="${words(action)} ${these(rows)}" submit=${words(action)} danger=${action === "reject"} onClose=${onClose}
      onSubmit=${sending("decide-all", props, ({ reason }) => ({ action, reason }))}>
      <p class="muted">Each gets a decision of its own, with this reason.</p>
      ${sanctions > 0 && html`<div class="notice warn">This ${action === "reject" ? "clears" : "confirms"} ${counted(sanctions, "sanctions hit")}.</div>`}
      <${Reason} quick=${REASONS[rows[0].kind]} />
    <//>`;
}

export function Assign(props) {
  const me = useContext(Me);
  return html`
    <${Dialog} title="Assign ${these(props.rows)}" submit="Assign" onClose=${props.onClose}
      onSubmit=${sending("assign", props, ({ to }) => ({ to: to === "" ? null : to }))}>
      <${Loaded} from=${useApi("api/review/reviewers")}>${(names) => html`
        <${Field} label="To">
          <select name="to" ref=${(box) => box?.isConnected && box.focus()}>
            <option value=${me.user}>Me</option>
            ${names.filter((name) => name !== me.user).map((name) => html`<option value=${name}>${name}</option>`)}
            <option value="">Nobody</option>
          </select>
        <//>`}<//>
      <p class="muted">A pair goes only to someone who may see both its records.</p>
    <//>`;
}

export function Escalate(props) {
  const escalated = !props.rows.every((row) => row.escalated_by);
  return html`
    <${Dialog} title=${escalated ? `Escalate ${these(props.rows)}` : "End the escalation"} submit=${escalated ? "Escalate" : "End"}
      onClose=${props.onClose} onSubmit=${sending("escalate", props, ({ note }) => ({ note, escalated }))}>
      <${Field} label=${escalated ? "What needs a closer look?" : "Note, if any"}>
        <textarea name="note" rows="4" required=${escalated} maxlength="10000"></textarea>
      <//>
    <//>`;
}

export function Undo({ event, at, onDone, onClose }) {
  const send = ({ reason }) => api("POST", "api/review/undo", { body: { decision_id: event.number, reason, ...at } });
  return html`
    <${Dialog} title="Undo decision ${event.number}" submit="Undo" onClose=${onClose} onSubmit=${(form) => send(form).finally(() => onDone([]))}>
      <p class="muted">This puts back what it replaced, and stays on record itself.</p>
      <${Reason} />
    <//>`;
}

export function Results({ results, rows, onClose }) {
  const rowOf = (result) => rows.find((row) => idOf(keysOf(row)) === idOf(result));
  const failed = results.filter((result) => result.detail);
  const pair = (result) => html`
    <a href=${link("review", keysOf(rowOf(result)))} onClick=${onClose}><${Value} of=${rowOf(result).left_label ?? result.left} /></a>
    <div class="muted small"><${Value} of=${rowOf(result).right_label ?? result.right} /></div>`;
  function fate({ detail, status, decided, ...result }) {
    if (detail) return html`<${Badge} tone=${status === 409 ? "warn" : "bad"}>${status === 409 ? "Conflict" : "Refused"}<//><div class="small">${detail}</div>`;
    if (decided?.is_proposal) return html`<${Badge} tone="info">Awaits a second person<//>`;
    return html`<${Badge} tone="good">${decided ? words(done(decided.action, rowOf(result))) : "Done"}<//>`;
  }
  return html`
    <${Dialog} title="${results.length - failed.length} of ${results.length} recorded" onClose=${onClose}>
      <div class="review-results">
        <${Table} rows=${[...failed, ...results.filter((result) => !result.detail)]} columns=${[{ title: "Pair", cell: pair }, { title: "Result", cell: fate }]} />
      </div>
    <//>`;
}

const KEYS = [
  ["J ↓", "Next pair"], ["K ↑", "Previous pair"], ["1–5", "Choose a quick reason"], ["N", "Type a reason, and end it with Enter"],
  ["A", "Approve, or confirm a hit"], ["R", "Reject, or clear a hit"], ["S", "Agree, as the second person"], ["U", "Undo my last decision"],
  ["M", "Assign to me, or release"], ["G", "Assign to someone"], ["E", "Escalate"], ["X", "Select, for a bulk action"],
];

export const Help = ({ onClose }) => html`
  <${Dialog} title="Keys" onClose=${onClose}>
    <dl class="review-keys">${KEYS.map(([keys, what]) => html`<dt>${keys.split(" ").map((key) => html`<kbd>${key}</kbd> `)}</dt><dd>${what}</dd>`)}</dl>
    <p class="muted small">A decision takes a reason and then its key, such as 3 and R. It counts only once the pair has been on the screen for a moment.</p>
  <//>`;

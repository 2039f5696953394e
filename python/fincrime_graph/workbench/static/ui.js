// What the pages are made of. Values in `html` templates always stay text.
import { html, useEffect, useLayoutEffect, useRef, useState } from "./vendor/preact-htm.js";
import { queryString } from "./api.js";

export const link = (page, params) => `#/${page}${queryString(params)}`;
export const go = (page, params) => (location.hash = link(page, params));
/** As `go`, without a step in the browser's history. */
export const replace = (page, params) => location.replace(link(page, params));

export const number = (value) => (value == null ? "" : Number(value).toLocaleString("en"));
export const counted = (count, one, many = `${one}s`) => `${number(count)} ${count === 1 ? one : many}`;
/** `date_of_birth` as `Date of birth`. */
export const words = (name) => name.replaceAll("_", " ").replace(/^./, (first) => first.toUpperCase());
/** Rounded down, so that 100 means no doubt. */
export const percent = (score, none = "–") => (score == null ? none : `${Math.floor(score * 100 + 1e-9)}%`);
export const moment = (text) => (text ? text.slice(0, 16).replace("T", " ") : "");

/** A value from the data, isolated so that right-to-left marks in it cannot reorder its neighbours. */
export const Value = ({ of }) =>
  of == null || of === "" || of.length === 0
    ? html`<span class="faint">–</span>`
    : html`<bdi>${[of].flat().join(", ")}</bdi>`;

/** `tone` is good, bad, warn, info or nothing. */
export const Badge = ({ tone = "", children }) => html`<span class="badge ${tone}">${children}</span>`;

export const Page = ({ title, lead, actions, children }) => html`
  <header class="page-head">
    <div><h1>${title}</h1>${lead && html`<p class="muted">${lead}</p>`}</div>
    <div class="row">${actions}</div>
  </header>
  ${children}`;

export const Card = ({ title, actions, flush, children }) => html`
  <section class="card">
    ${title && html`<header><h2>${title}</h2><div class="row">${actions}</div></header>`}
    <div class=${flush ? "flush" : "body"}>${children}</div>
  </section>`;

export const Empty = ({ title, children }) => html`<div class="empty"><strong>${title}</strong><p>${children}</p></div>`;
export const Problem = ({ error }) => error && html`<div class="notice bad" role="alert">${error.message}</div>`;
export const Field = ({ label, children }) => html`<label class="field"><span>${label}</span>${children}</label>`;
export const Spinner = () => html`<div class="spinner" role="status" aria-label="Loading"></div>`;

/** `from` is the result of `useApi`, and the child a function of its data. */
export const Loaded = ({ from, children }) =>
  from.error ? html`<${Problem} error=${from.error} />` : from.data === undefined ? html`<${Spinner} />` : children(from.data);

/** A column is `{title, cell: (row) => …, numeric}`. */
export const Table = ({ columns, rows, empty = "Nothing here" }) =>
  rows.length === 0
    ? html`<${Empty} title=${empty} />`
    : html`<div class="scroll"><table>
        <thead><tr>${columns.map((c) => html`<th class=${c.numeric ? "numeric" : ""}>${c.title}</th>`)}</tr></thead>
        <tbody>${rows.map((row) => html`<tr>
          ${columns.map((c) => html`<td class=${c.numeric ? "numeric" : ""}>${c.cell(row)}</td>`)}
        </tr>`)}</tbody>
      </table></div>`;

/** `options` maps each value to its title. */
export const Tabs = ({ options, value, onChange }) => html`
  <div class="tabs" role="tablist">
    ${Object.entries(options).map(([key, title]) => html`
      <button type="button" role="tab" aria-selected=${key === value} onClick=${() => onChange(key)}>${title}</button>`)}
  </div>`;

/** A modal form, open while it is rendered. It closes when `onSubmit` resolves, and shows what that throws. */
export function Dialog({ title, submit = "Save", danger, onSubmit, onClose, children }) {
  const dialog = useRef();
  const [state, setState] = useState({});
  useLayoutEffect(() => dialog.current.showModal(), []);
  async function send(event) {
    event.preventDefault();
    if (state.busy) return;
    setState({ busy: true });
    try {
      await onSubmit(Object.fromEntries(new FormData(event.target)));
      onClose();
    } catch (error) {
      setState({ error });
    }
  }
  return html`
    <dialog ref=${dialog} onclose=${onClose} aria-label=${title}>
      <form class="stack" onSubmit=${send}>
        <h2>${title}</h2>
        ${children}
        <${Problem} error=${state.error} />
        <div class="row end">
          <button type="button" onClick=${onClose}>${onSubmit ? "Cancel" : "Close"}</button>
          ${onSubmit && html`<button class=${danger ? "danger" : "primary"} disabled=${state.busy}>${submit}</button>`}
        </div>
      </form>
    </dialog>`;
}

/** Hands a Blob to the browser as a download. */
export function saveFile(blob, name) {
  const href = URL.createObjectURL(blob);
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}

/** `action` is `{title, run}`, such as an undo. */
export const toast = (text, { tone = "", action } = {}) =>
  dispatchEvent(new CustomEvent("toast", { detail: { text, tone, action } }));

export function Toasts() {
  const [shown, setShown] = useState([]);
  const remove = (gone) => setShown((all) => all.filter((each) => each !== gone));
  useEffect(() => {
    function add({ detail }) {
      setShown((all) => [...all.slice(-2), detail]);
      setTimeout(() => remove(detail), detail.tone === "bad" ? 12000 : 6000);
    }
    addEventListener("toast", add);
    return () => removeEventListener("toast", add);
  }, []);
  return html`<div class="toasts" aria-live="polite">
    ${shown.map((each) => html`<div class="toast ${each.tone}">
      <span>${each.text}</span>
      ${each.action && html`<button onClick=${() => (remove(each), each.action.run())}>${each.action.title}</button>`}
    </div>`)}
  </div>`;
}

/** Runs `keys[event.key]`, unless the user is typing or a dialog is open. */
export function useKeys(keys) {
  const latest = useRef();
  latest.current = keys;
  useLayoutEffect(() => {
    function pressed(event) {
      const isTyping = event.target.matches("input:not([type=checkbox]), textarea, select");
      const hasModifier = event.ctrlKey || event.metaKey || event.altKey;
      if (isTyping || hasModifier || document.querySelector("dialog[open]") || !latest.current[event.key]) return;
      event.preventDefault();
      latest.current[event.key](event);
    }
    addEventListener("keydown", pressed);
    return () => removeEventListener("keydown", pressed);
  }, []);
}

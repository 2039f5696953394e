// How a change of rules is shown: what differs, what is wrong, and its preview.
import { html, useState } from "../../vendor/preact-htm.js";
import { api, useApi } from "../../api.js";
import { Card, link, number, Problem, words } from "../../ui.js";
import { Progress, usePolling } from "./polling.js";
import { attributeName, FIELDS, plain, valueName } from "./words.js";

const UNSAID = ["ruleset", "rule", "source_attribute"];

function Whole({ cells }) {
  const said = Object.entries(cells).filter(([field, value]) => value != null && !UNSAID.includes(field));
  return html`<div class="muted small"><bdi>
    ${said.map(([field, value]) => `${FIELDS[field]}: ${valueName(field, value)}`).join(" · ")}
  </bdi></div>`;
}

export const Differences = ({ of }) => html`<ul class="differences">
  ${of.map(({ rule, comparison, field, before, after }) => html`<li>
    ${rule != null && html`<div class="muted small"><bdi>${words(rule)}${comparison != null && ` › ${attributeName(comparison)}`}</bdi></div>`}
    ${field
      ? html`${FIELDS[field]} <del><bdi>${valueName(field, before)}</bdi></del> → <ins><bdi>${valueName(field, after)}</bdi></ins>`
      : html`<${after ? "ins" : "del"} class="whole">
          ${comparison != null ? "Comparison" : rule != null ? "Rule" : "Ruleset"} ${after ? "added" : "removed"}
        <//>${after && html`<${Whole} cells=${after} />`}`}
  </li>`)}
</ul>`;

export const Faults = ({ of }) =>
  of.length > 0 && html`<div class="notice bad" role="alert">${of.map((each) => plain(each.message)).join("\n")}</div>`;

const ONE = { matches: "match", hits: "hit", entities: "entity" };
const CHANGES = {
  "gained as auto": "gained as automatic", "gained as review": "gained for review", "lost from auto": "lost from automatic",
  "rerouted to auto": "made automatic", "rerouted to review": "sent to review", merges: "formed by merging", splits: "split",
};

function Outcome({ result }) {
  const { changes, queue_before: before, queue_after: after } = result;
  return html`
    <div class="row apart">
      <span>Review queue</span>
      <strong>${before === after ? `stays at ${number(before)}` : `${number(before)} → ${number(after)}`}</strong>
    </div>
    ${changes.length === 0 && html`<p class="muted">No match, hit or entity would change.</p>`}
    ${changes.map((each) => html`<details class="outcome">
      <summary>
        <strong>${number(each.count)}</strong>
        <span>${each.count === 1 ? ONE[each.subject] : each.subject} ${CHANGES[each.change] ?? each.change}<br />
          ${each.name && html`<bdi class="muted small">${each.name}</bdi>`}</span>
      </summary>
      ${each.examples.map((keys) => html`<div class="example">
        ${keys.map((key) => html`<a class="key" href=${link("entity", { key })} target="_blank"><bdi>${key}</bdi></a>`)}
      </div>`)}
    </details>`)}
    <details class="outcome muted small">
      <summary><span class="wide">Against ${result.business_date} as published</span></summary>
      <bdi>${result.notes.join(" ") || "No file has changed since."}</bdi>
    </details>`;
}

/** `outcome` names the files that `change` would give. Without one there is nothing to try. */
export function PreviewCard({ change, outcome }) {
  const job = useApi(outcome ? "api/rulesets/preview" : null, { outcome });
  const [error, setError] = useState();
  const { state, step, failure, result } = job.data ?? {};
  usePolling(job.reload, state === "running" && 1000, job.data);
  const start = () => api("POST", "api/rulesets/preview", { body: change }).then(() => (setError(), job.reload()), setError);
  const button = html`<button class="small" type="button" disabled=${!outcome || state === "running"} onClick=${start}>Run preview</button>`;
  return html`<${Card} title="What would change" actions=${button}><div class="stack tight">
    <${Problem} error=${error ?? job.error ?? (failure && { message: failure })} />
    ${state === "running" && html`<${Progress} step=${step} />`}
    ${result && html`<${Outcome} result=${result} />`}
    ${!state && html`<p class="muted">A preview runs the latest date on a copy, and counts the matches and entities that differ.</p>`}
  </div><//>`;
}

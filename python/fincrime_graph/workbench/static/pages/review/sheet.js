// One pair: the two records, the evidence, and what people have done with it.
import { html, useContext } from "../../vendor/preact-htm.js";
import { Me } from "../../api.js";
import { counted, link, moment, percent, Value, words } from "../../ui.js";
import { Flags } from "./list.js";
import { done, rulesetName, typeName, verbs } from "./words.js";

const AGREEMENTS = { same: "Same", reordered: "Reordered", similar: "Similar", different: "Differs", partly: "Part agrees", hidden: "Withheld" };
const REDACTIONS = { pseudonym: "coded", year_only: "year only", last_four: "last four" };
const UNITS = { learned: "bits: each one doubles the odds", weighted: "share of the score", screening: "added to the score" };

export function Sheet({ sheet: { item, lines, absent, findings, events }, onSecond, onUndo }) {
  const me = useContext(Me);
  const proposal = events.find((event) => event.number === item.proposal_id);
  const escalation = item.escalated_by && events.find((event) => event.action === "escalate");
  const compared = lines.filter((line) => !["missing", "uncompared"].includes(line.agreement));
  const end = (side) => html`
    <th scope="col">
      ${typeName(item[`${side}_type`])}${" "}
      <a class="key" href=${link("entity", { key: item[`${side}_key`], type: item[`${side}_type`] })}><bdi>${item[`${side}_key`]}</bdi></a>
    </th>`;
  return html`
    <header class="review-head">
      <div class="grow">
        <h2><${Value} of=${item.left_label ?? item.left_key} /><span class="faint"> and </span><${Value} of=${item.right_label ?? item.right_key} /></h2>
        <div class="review-flags">
          <span class="muted">
            ${words(item.kind)}${item.waiting_since && ` · waiting since ${item.waiting_since}`}${item.age_days > 0 && `, ${counted(item.age_days, "day")}`}
          </span>
          <${Flags} item=${item} />
        </div>
      </div>
      <div class="review-score"><strong>${percent(item.score)}</strong><span class="muted small">score</span></div>
    </header>
    ${item.reopened_by && html`<div class="notice warn"><strong>Reopened</strong> since decision ${item.decision_id}: ${item.reopened_by}.</div>`}
    ${escalation && html`<div class="notice warn"><strong>Escalated by <bdi>${escalation.user}</bdi>.</strong> <bdi>${escalation.text}</bdi></div>`}
    ${item.awaiting && html`
      <div class="notice info row">
        <span class="grow">
          <strong><bdi>${item.proposed_by}</bdi> proposes: ${(verbs(item)[item.awaiting] ?? item.awaiting).toLowerCase()}.</strong> <bdi>${proposal?.text}</bdi>
        </span>
        ${item.proposed_by === me.user ? "Another person must agree." : html`
          <button class="primary small" disabled=${!onSecond} onClick=${onSecond}>Agree <kbd>S</kbd></button>`}
      </div>`}
    ${absent.map((key) => html`<div class="notice"><bdi>${key}</bdi> is no longer among the records.</div>`)}
    <table class="review-records">
      <thead><tr><th></th>${end("left")}${end("right")}<th></th></tr></thead>
      <tbody>${compared.map((line) => html`<${Line} line=${line} />`)}</tbody>
    </table>
    ${findings.map((finding) => html`<${Finding} finding=${finding} />`)}
    ${events.length > 0 && html`
      <section>
        <h3>History</h3>
        <ol class="review-events">${events.map((event) => html`<${Event} event=${event} item=${item} onUndo=${onUndo} />`)}</ol>
      </section>`}
    ${lines.length > compared.length && html`
      <section>
        <h3>Other details</h3>
        <div class="review-others">${["left", "right"].map((side) => html`
          <dl>${lines.filter((line) => line[side].length && !compared.includes(line)).map((line) => html`
            <dt>${line.title}</dt><dd><${Values} line=${line} side=${side} /></dd>`)}</dl>`)}
        </div>
      </section>`}`;
}

const Line = ({ line }) => html`
  <tr class=${line.agreement}>
    <th scope="row">${line.title}</th>
    <td><${Values} line=${line} side="left" /></td>
    <td><${Values} line=${line} side="right" /></td>
    <td class="review-agreement">${AGREEMENTS[line.agreement]}</td>
  </tr>`;

function Values({ line, side }) {
  const redaction = line[`${side}_redaction`];
  return line[side].map((runs, n) => html`
    <div class=${n ? "muted small" : ""}>
      <bdi class=${redaction ? "key" : ""}>${runs.map(([text, isMarked]) => (isMarked ? html`<mark>${text}</mark>` : text))}</bdi>
      ${REDACTIONS[redaction] && html`<span class="faint small"> ${REDACTIONS[redaction]}</span>`}
    </div>`);
}

function Finding({ finding: { kind, ruleset, score, charts: [best, ...others] } }) {
  return html`
    <section>
      <h3 class="row apart">
        <span>Evidence: ${rulesetName(ruleset)}${kind === "hit" && " screening"} · ${percent(score)}</span>
        ${best && html`<span class="faint">${kind === "match" && `${best.title} · `}${UNITS[best.method]}</span>`}
      </h3>
      ${best ? html`<${Chart} chart=${best} />` : html`<p class="muted">No rule scored this pair.</p>`}
      ${others.map((chart) => html`<details><summary>${chart.title}</summary><${Chart} chart=${chart} /></details>`)}
    </section>`;
}

function Chart({ chart: { method, bars, notes } }) {
  const low = Math.min(0, ...bars.map((bar) => bar.value ?? 0));
  const high = Math.max(method === "learned" ? 1e-9 : 1, ...bars.map((bar) => bar.value ?? 0));
  const from0 = (value) => ({
    left: `${((Math.min(0, value) - low) / (high - low)) * 100}%`,
    width: `${(Math.abs(value) / (high - low)) * 100}%`,
  });
  const signed = (value) => `${value > 0 ? "+" : value < 0 ? "−" : ""}${Math.abs(value).toFixed(method === "learned" ? 1 : 2)}`;
  return html`
    ${notes.length > 0 && html`<p class="muted small">${notes.join(" ")}</p>`}
    <div class="review-chart">${bars.map(({ title, detail, value, most }) => html`
      <span>${title} <span class="muted">${detail}</span></span>
      <span class="track" aria-hidden="true">
        ${most > 0 && html`<i class="most" style=${from0(most)}></i>`}
        ${value != null && html`<i class=${value < 0 ? "against" : "for"} style=${from0(value)}></i>`}
        <i class="zero" style=${from0(0)}></i>
      </span>
      <span class="numeric">${value == null ? "–" : signed(value)}</span>`)}
    </div>`;
}

function told(event, item) {
  if (event.action === "assign") return event.to ? html`assigned it to <bdi>${event.to}</bdi>` : "released it";
  if (event.action === "escalate") return "escalated it";
  if (event.action === "de-escalate") return "ended the escalation";
  if (event.is_proposal) return `proposed to ${(verbs(item)[event.action] ?? event.action).toLowerCase()}`;
  const what = event.undoes ? `undid decision ${event.undoes}` : `${done(event.action, item)} it`;
  return html`${what}${event.proposed_by && html`, as <bdi>${event.proposed_by}</bdi> proposed`}`;
}

const Event = ({ event, item, onUndo }) => html`
  <li>
    <div class="grow">
      <strong><bdi>${event.user}</bdi></strong> ${told(event, item)}
      ${event.text && html`<div class="muted"><bdi>${event.text}</bdi></div>`}
    </div>
    ${onUndo && ["standing", "awaiting"].includes(event.state) && html`
      <button class="quiet small" onClick=${() => onUndo(event)}>${event.is_proposal ? "Withdraw" : "Undo"}</button>`}
    <span class="faint small nowrap">No. ${event.number} · ${moment(event.at)} UTC</span>
  </li>`;

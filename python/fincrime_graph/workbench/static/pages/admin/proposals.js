// Proposed changes of rules, and deciding on one.
import { html, useContext, useState } from "../../vendor/preact-htm.js";
import { api, Me } from "../../api.js";
import { Badge, Card, Dialog, Field, link, moment, Page, Table, toast, Value, words } from "../../ui.js";
import { Differences, Faults, PreviewCard } from "./change.js";
import { useCheck } from "./editor.js";

const STATES = {
  open: ["info", "Waits for approval"], conflict: ["warn", "Conflict"], approved: ["good", "Approved"],
  turned_down: ["bad", "Turned down"], withdrawn: ["", "Withdrawn"],
};
const VERDICTS = {
  approved: ["Approve", "It is written to the project's seed files now, and holds from the next run."],
  turned_down: ["Turn down", "The files stay as they are."],
  withdrawn: ["Withdraw", "The files stay as they are."],
};

const State = ({ of }) => html`<${Badge} tone=${STATES[of][0]}>${STATES[of][1]}<//>`;
const titleOf = ({ action, ruleset }) => `${words(action)} ${ruleset}`;
export const isUndecided = ({ state }) => state === "open" || state === "conflict";

export const NoApprover = () => html`<div class="notice warn no-approver">
  <strong>Nobody else can approve a change.</strong> You are the only user who may edit rules. To add another, put a line such
  as <code>maria,administrator,*,*</code> in <code>seeds/access/users.csv</code>, run the latest date again, and give them a
  password with <code>fcg user password maria</code>.
</div>`;

export const ProposalTable = ({ rows }) => html`<${Table} rows=${rows} empty="No change has been proposed" columns=${[
  { title: "Change", cell: (row) => html`<a href=${link("rulesets", { proposal: row.number })}><bdi>${titleOf(row)}</bdi></a>` },
  { title: "Reason", cell: (row) => html`<div class="clipped"><${Value} of=${row.reason} /></div>` },
  { title: "Proposed", cell: (row) => html`<bdi>${row.proposed_by}</bdi> <span class="muted nowrap">${moment(row.proposed_at)}</span>` },
  { title: "Decided by", cell: (row) => html`<${Value} of=${row.decided_by} />` },
  { title: "State", cell: (row) => html`<${State} of=${row.state} />` },
]} />`;

const Said = ({ who, what, when, text }) => html`<div>
  <p><strong><bdi>${who}</bdi></strong> <span class="muted">· ${what} ${moment(when)} UTC</span></p>
  ${text && html`<p class="said"><bdi>${text}</bdi></p>`}
</div>`;

export function Proposal({ proposal, approvers, onDecided }) {
  const { number, state, ruleset, form, reason } = proposal;
  const isOwn = useContext(Me).user === proposal.proposed_by;
  const [verdict, ask] = useState();
  const isLive = state === "open" && reason != null;
  const check = useCheck(isLive ? { ruleset, form } : null);
  async function decide({ comment }) {
    await api("POST", "api/proposals/decision", { body: { number, verdict, comment: comment.trim() || null } }).finally(onDecided);
    toast(`${STATES[verdict][1]}.`);
  }
  const actions = html`
    ${form && state !== "open" && state !== "approved" && html`<a class="button" href=${link("rulesets", { again: number })}>Propose again</a>`}
    ${isUndecided(proposal) && html`<button onClick=${() => ask(isOwn ? "withdrawn" : "turned_down")}>${isOwn ? "Withdraw" : "Turn down"}…</button>`}
    ${isLive && !isOwn && html`<button class="good" onClick=${() => ask("approved")}>Approve…</button>`}`;
  return html`
    <a class="small" href=${link("rulesets")}>← Rulesets</a>
    <${Page} title=${html`<bdi>${titleOf(proposal)}</bdi>`} lead=${html`Proposal ${number} <${State} of=${state} />`} actions=${actions}>
      ${state === "conflict" && html`<div class="notice warn">The rule files have changed since this was proposed, so it cannot be approved.</div>`}
      ${state === "open" && isOwn && (approvers.length
        ? html`<div class="notice info">Another person must approve this: <${Value} of=${approvers} />.</div>`
        : html`<${NoApprover} />`)}
      <div class="beside">
        <div class="stack">
          <${Card} title="The change">
            ${reason == null ? html`<p class="muted">Its text named a person who has been erased.</p>` : html`<${Differences} of=${proposal.differences} />`}
            <${Faults} of=${isLive ? check.faults : []} />
          <//>
          <${Card} title="Record"><div class="stack">
            <${Said} who=${proposal.proposed_by} what="proposed" when=${proposal.proposed_at} text=${reason} />
            ${proposal.decided_by && html`<${Said} who=${proposal.decided_by} what=${STATES[state][1].toLowerCase()} when=${proposal.decided_at} text=${proposal.comment} />`}
          </div><//>
        </div>
        ${isLive && html`<aside><${PreviewCard} change=${{ ruleset, form }} outcome=${check.faults.length === 0 && check.outcome} /></aside>`}
      </div>
    <//>
    ${verdict && html`<${Dialog} title="${VERDICTS[verdict][0]} proposal ${number}" submit=${VERDICTS[verdict][0]} onSubmit=${decide} onClose=${() => ask()}>
      <p>${VERDICTS[verdict][1]}</p>
      <${Field} label=${verdict === "turned_down" ? "Why" : "Comment, if any"}>
        <textarea name="comment" rows="3" required=${verdict === "turned_down"}></textarea>
      <//>
    <//>`}`;
}

// The rulesets, and the way from an edit to the seed files.
import { html, useContext, useEffect, useRef, useState } from "../vendor/preact-htm.js";
import { Me, queryString, useApi } from "../api.js";
import { Badge, Card, counted, Empty, link, Loaded, number, Page, Table } from "../ui.js";
import { Differences, PreviewCard } from "./admin/change.js";
import { Editor, NEW_RULESET, Propose, unplaced } from "./admin/editor.js";
import { isUndecided, NoApprover, Proposal, ProposalTable } from "./admin/proposals.js";
import { typeName } from "./admin/words.js";

const NONE = { data: { proposals: [], approvers: [] } };

export default function Rulesets({ params }) {
  // Each address starts from the files as they are then.
  return html`<${Addressed} key=${queryString(params)} params=${params} />`;
}

function Addressed({ params }) {
  const mayEdit = useContext(Me).permissions.includes("edit_rules");
  const all = useLastGood(useApi("api/rulesets"));
  const book = useLastGood(useApi(mayEdit ? "api/proposals" : null));
  useEffect(() => scrollTo(0, 0), []);
  return html`<${Loaded} from=${all}>${({ rulesets, version, problems }) => html`
    <${Loaded} from=${mayEdit ? book : NONE}>${({ proposals, approvers }) => {
      const numbered = (given) => proposals.find((each) => String(each.number) === given);
      const named = (name) => rulesets.find((each) => each.ruleset === name);
      const editor = (start, isNew) => start && html`<${Editor} start=${start} isNew=${isNew} listed=${rulesets} version=${version} />`;
      const absent = html`<${Empty} title="That is not there"><a href=${link("rulesets")}>Show all rulesets</a><//>`;
      if (params.proposal) {
        const proposal = numbered(params.proposal);
        return proposal ? html`<${Proposal} proposal=${proposal} approvers=${approvers} onDecided=${book.reload} />` : absent;
      }
      if (params.again) {
        const form = numbered(params.again)?.form;
        return editor(form && unplaced(form), !named(form?.ruleset)?.in_files) || absent;
      }
      if (params.copy) {
        const form = named(params.copy)?.in_files;
        return editor(form && { ...form, ruleset: `${form.ruleset}_copy` }, true) || absent;
      }
      if (params.ruleset) return editor(named(params.ruleset)?.in_files ?? named(params.ruleset)?.published, !named(params.ruleset)?.in_files) || absent;
      if (params.new) return editor(NEW_RULESET, true);
      return html`<${Overview} ...${{ rulesets, version, problems, proposals, approvers, mayEdit }} />`;
    }}<//>`}<//>`;
}

/** A reload that fails must not cost the user what they have typed. */
function useLastGood(from) {
  const last = useRef();
  last.current = from.data ?? last.current;
  return last.current ? { data: last.current, reload: from.reload } : from;
}

function Status({ row }) {
  if (!row.in_files) return html`<${Badge} tone="warn">Deleted, not yet run<//>`;
  return html`<div class="row">
    <${Badge} tone=${row.in_files.enabled ? "good" : ""}>${row.in_files.enabled ? "Enabled" : "Disabled"}<//>
    ${row.not_yet_run.length > 0 && html`<${Badge} tone="warn">Not yet run<//>`}
  </div>`;
}

function Overview({ rulesets, version, problems, proposals, approvers, mayEdit }) {
  const { business_date: day } = useContext(Me);
  const [switched, setSwitched] = useState();
  const rows = rulesets.map((row) => ({ ...row, form: row.in_files ?? row.published }));
  const unrun = rows.filter((row) => row.not_yet_run.length > 0);
  const waiting = proposals.filter(isUndecided);
  const matches = (route) => (row) => (row.published?.enabled ? number(row.matches[route] ?? 0) : html`<span class="faint">–</span>`);
  const columns = [
    { title: "Ruleset", cell: ({ ruleset, form }) => html`
      <a href=${link("rulesets", { ruleset })}><bdi>${ruleset}</bdi></a><div class="muted small"><bdi>${form.description}</bdi></div>` },
    { title: "Matches", cell: ({ form }) => html`<span class="nowrap">${typeName(form.source_type)} – ${typeName(form.target_type)}</span>
      <div class="muted small">${form.rules[0]?.kind === "learned" ? "Learned" : counted(form.rules.length, "rule")}${form.merges && " · merges"}</div>` },
    { title: "Review from", numeric: true, cell: ({ form }) => form.review_threshold },
    { title: "Accept from", numeric: true, cell: ({ form }) => form.auto_threshold },
    { title: "Automatic", numeric: true, cell: matches("auto") },
    { title: "For review", numeric: true, cell: matches("review") },
    { title: "State", cell: (row) => html`<${Status} row=${row} />` },
    { title: "", numeric: true, cell: ({ in_files: form }) => mayEdit && form && html`
      <button class="quiet small" onClick=${() => setSwitched({ ...form, enabled: !form.enabled })}>${form.enabled ? "Disable" : "Enable"}…</button>` },
  ];
  return html`
    <${Page} title="Rulesets" lead="How records are matched, as the project's seed files have it."
      actions=${mayEdit && html`<a class="button" href=${link("rulesets", { new: 1 })}>New ruleset</a>`}>
      ${problems.length > 0 && html`<div class="notice bad" role="alert"><strong>The next run would stop on the files as they are.</strong>${`\n${problems.join("\n")}`}</div>`}
      ${mayEdit && approvers.length === 0 && html`<${NoApprover} />`}
      ${waiting.length > 0 && html`<${Card} title="Waiting for a decision" flush><${ProposalTable} rows=${waiting} /><//>`}
      <${Card} flush><${Table} columns=${columns} rows=${rows} empty="There are no rulesets" /><//>
      ${unrun.length > 0 && html`<div class=${mayEdit ? "beside" : ""}>
        <${Card} title="In the files, and not yet run"><div class="stack">
          ${unrun.map((row) => html`<div><h3><bdi>${row.ruleset}</bdi></h3><${Differences} of=${row.not_yet_run} /></div>`)}
          <p class="muted">This holds from the next run, or at once with <code>fcg run ${day}</code>. Commit <code>seeds/</code> to keep it in git.</p>
        </div><//>
        ${mayEdit && html`<${PreviewCard} outcome=${problems.length === 0 && version} />`}
      </div>`}
      ${proposals.length > waiting.length && html`<${Card} title="Earlier changes" flush>
        <${ProposalTable} rows=${proposals.filter((each) => !isUndecided(each))} /><//>`}
    <//>
    ${switched && html`<${Propose} title="${switched.enabled ? "Enable" : "Disable"} ${switched.ruleset}" version=${version}
      change=${{ ruleset: switched.ruleset, form: switched }} onClose=${() => setSwitched()}>
      <p>${switched.enabled ? "It makes matches from" : "Its matches are withdrawn at"} the first run after approval. You can preview that next.</p>
    <//>`}`;
}

// One ruleset, with its change checked as it is typed.
import { html, useContext, useEffect, useState } from "../../vendor/preact-htm.js";
import { api, Me, useApi } from "../../api.js";
import { Card, Dialog, Field, go, link, Loaded, Page, Problem, toast } from "../../ui.js";
import { Differences, Faults, PreviewCard } from "./change.js";
import { NEW_RULE, Rules, Settings } from "./form.js";
import { FIELDS } from "./words.js";

const PAUSE_MS = 250;
const NO_CHOICES = { properties: {}, pipelines: [] };
export const NEW_RULESET = {
  ruleset: "", description: null, enabled: true, source_type: "customer", target_type: "customer", combine: "max",
  review_threshold: 0.7, auto_threshold: 0.8, min_compared_weight: 0.6, max_block_pairs: 5000, merges: false, rules: [NEW_RULE],
};

/** For a form whose rows may have moved in the files since it was read. */
export const unplaced = (form) => ({
  ...form,
  rules: form.rules.map((rule) => ({ ...rule, origin: null, comparisons: rule.comparisons.map((each) => ({ ...each, origin: null })) })),
});

/** The server's refusal of a field's type, as faults at their places. */
const unreadable = (message) =>
  [...message.matchAll(/form\.(?:rules\.(\d+)\.)?(?:comparisons\.(\d+)\.)?(\w+): ([^.]*)/g)].map(([, rule, comparison, field, why]) => ({
    rule: rule && Number(rule),
    comparison: comparison && Number(comparison),
    message: `“${FIELDS[field] ?? field}” ${/number/.test(why) ? "needs a number" : /integer/.test(why) ? "needs a whole number" : "is too long"}.`,
  }));

/** The latest answer stays on show, and `isCurrent` says whether it is this change's. */
export function useCheck(change) {
  const text = JSON.stringify(change);
  const [answer, setAnswer] = useState({});
  useEffect(() => {
    if (!change) return;
    const control = new AbortController();
    const settle = (result) => control.signal.aborted || setAnswer({ text, ...result });
    const refused = (error) => settle(unreadable(error.message).length ? { faults: unreadable(error.message) } : { error });
    const timer = setTimeout(() => api("POST", "api/rulesets/check", { body: change, signal: control.signal }).then(settle, refused), PAUSE_MS);
    return () => (clearTimeout(timer), control.abort());
  }, [text]);
  return { faults: [], differences: [], ...answer, isCurrent: answer.text === text };
}

export function Propose({ title, change, version, danger, onClose, children }) {
  async function propose({ reason }) {
    const { number } = await api("POST", "api/proposals", { body: { ...change, version, reason } });
    toast("Proposed. It waits for another person's approval.");
    go("rulesets", { proposal: number });
  }
  return html`<${Dialog} title=${title} submit="Propose" danger=${danger} onSubmit=${propose} onClose=${onClose}>
    ${children}
    <${Field} label="Reason"><textarea name="reason" rows="3" required autofocus></textarea><//>
    <p class="muted small">Nothing changes until another person approves it.</p>
  <//>`;
}

export function Editor({ start, isNew, listed, version: opened }) {
  const mayEdit = useContext(Me).permissions.includes("edit_rules");
  const choices = useApi(mayEdit ? "api/rulesets/choices" : null);
  const [form, setForm] = useState(start);
  const [version, setVersion] = useState(opened);
  const [asking, ask] = useState();
  const set = (fields) => setForm((last) => ({ ...last, ...fields }));
  const name = form.ruleset.trim();
  const change = { ruleset: name, form };
  const isTaken = isNew && listed.some((each) => each.in_files && each.ruleset === name);
  const check = useCheck(mayEdit && name && !isTaken ? change : null);
  const faults = isTaken ? [{ message: "Another ruleset has that name." }] : check.faults;
  const hasMoved = check.version && check.version !== version;
  const isReady = check.isCurrent && faults.length === 0 && check.differences.length > 0 && !hasMoved;
  const actions = mayEdit && !isNew && html`
    <a class="button" href=${link("rulesets", { copy: name })}>Copy</a><button onClick=${() => ask("delete")}>Delete…</button>`;
  const fields = (known) => html`<fieldset class="stack" disabled=${!mayEdit}>
    <${Settings} form=${form} set=${set} choices=${known} isNew=${isNew} faults=${faults.filter((each) => each.rule == null)} />
    <${Rules} form=${form} set=${set} choices=${known} faults=${faults} />
  </fieldset>`;
  const known = choices.data ?? choices.earlier;
  return html`
    <a class="small" href=${link("rulesets")}>← Rulesets</a>
    <${Page} title=${isNew ? "New ruleset" : html`<bdi>${name}</bdi>`} actions=${actions}
      lead=${!mayEdit && "Your role may read rules, and not change them."}>
      ${!mayEdit ? fields(NO_CHOICES) : html`<div class="beside">
        <${Loaded} from=${known ? { data: known } : choices}>${fields}<//>
        <aside class="stack">
          <${Card} title="Your change"><div class="stack tight">
            ${hasMoved && html`<div class="notice warn">The rule files have changed since you opened this, and the list below may undo that.
              <button class="small" onClick=${() => (setVersion(check.version), setForm(unplaced))}>I have checked it</button></div>`}
            <${Problem} error=${check.error} />
            <${Faults} of=${faults} />
            ${check.differences.length > 0 && html`<${Differences} of=${check.differences} />`}
            ${check.differences.length + faults.length === 0 && html`<p class="muted">${name ? "Nothing yet. Edits are checked as you type." : "Begin with a name."}</p>`}
            <button class="primary" disabled=${!isReady} onClick=${() => ask("propose")}>Propose…</button>
          </div><//>
          <${PreviewCard} change=${change} outcome=${isReady && check.outcome} />
        </aside>
      </div>`}
    <//>
    ${asking === "propose" && html`<${Propose} title="Propose this change" change=${change} version=${version} onClose=${() => ask()} />`}
    ${asking === "delete" && html`<${Propose} title="Delete this ruleset" change=${{ ruleset: name, form: null }} version=${version} danger
      onClose=${() => ask()}><p>Its rules are removed, and its matches are withdrawn at the next run. To keep the rules, disable it instead.</p><//>`}`;
}

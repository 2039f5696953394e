// The fields of a ruleset. Each part gets its value and a function that takes the fields which change.
import { html } from "../../vendor/preact-htm.js";
import { Badge, Card, Field, words } from "../../ui.js";
import { Faults } from "./change.js";
import { FIELDS, OPTIONS, typeName } from "./words.js";

const NEW_COMPARISON = {
  source_attribute: "", target_attribute: null, normalise: "text", method: "levenshtein", threshold: 0.8, weight: 1, role: "optional", common_above: null,
};
export const NEW_RULE = { rule: "", kind: "weighted", threshold: 0, review_only: false, description: null, comparisons: [NEW_COMPARISON] };

/** Controls for the fields of `value`. A number stays as it is typed, and the server reads it. */
function controls(value, set) {
  const typed = (field) => ({ "aria-label": FIELDS[field], value: value[field] ?? "", onInput: ({ target }) => set({ [field]: target.value }) });
  return {
    text: (field, more) => html`<input ...${typed(field)} ...${more} />`,
    number: (field, more) => html`<input inputmode="decimal" class="numeric" ...${typed(field)}
      onInput=${({ target }) => set({ [field]: target.value.replace(/^(\d),(\d?\d?)$/, "$1.$2") || null })} ...${more} />`,
    choice: (field, options = OPTIONS[field]) => html`<select ...${typed(field)}>
      ${Object.entries({ [value[field]]: words(value[field]), ...options }).sort(([a], [b]) => order(options, a) - order(options, b))
        .map(([key, title]) => html`<option value=${key}>${title}</option>`)}
    </select>`,
    tick: (field, title) => html`<label class="tick">
      <input type="checkbox" checked=${value[field]} onChange=${({ target }) => set({ [field]: target.checked })} />${title}
    </label>`,
  };
}

const order = (options, key) => Object.keys(options).indexOf(key);
const changedAt = (list, index, fields) => list.map((each, at) => (at === index ? { ...each, ...fields } : each));
const without = (list, index) => list.filter((_, at) => at !== index);
const weightOf = (rule) => Math.round(rule.comparisons.reduce((sum, each) => sum + Number(each.weight || 0), 0) * 1e6) / 1e6;

function Routes({ review, auto }) {
  const [low, high] = [review, Math.max(review, auto)].map((each) => Math.min(1, Math.max(0, Number(each) || 0)));
  const parts = [["Discarded", "", low], ["Reviewed", "warn", high - low], ["Accepted", "good", 1 - high]];
  return html`<div class="routes" aria-hidden="true">
    ${parts.map(([title, tone, share]) => html`<span class=${tone} style=${{ width: `${share * 100}%` }}>${share > 0.09 && title}</span>`)}
  </div>`;
}

export function Settings({ form, set, choices, isNew, faults }) {
  const { text, number, choice, tick } = controls(form, set);
  const types = Object.fromEntries(Object.keys(choices.properties).map((type) => [type, typeName(type)]));
  const isLearned = form.rules.some((rule) => rule.kind === "learned");
  const field = (name, control) => html`<${Field} label=${FIELDS[name]}>${control}<//>`;
  const anyOf = { placeholder: "All, or SQL such as country = 'GB'" };
  return html`<${Card} title="Ruleset" actions=${tick("enabled", "Enabled")}><div class="stack">
    <div class="fields">
      ${field("ruleset", text("ruleset", { disabled: !isNew, placeholder: "firms_by_name" }))}
      <div class="span-3">${field("description", text("description", { placeholder: "What a match means" }))}</div>
      ${field("source_type", choice("source_type", types))} ${field("target_type", choice("target_type", types))}
      ${field("review_threshold", number("review_threshold"))} ${field("auto_threshold", number("auto_threshold"))}
    </div>
    <${Routes} review=${form.review_threshold} auto=${form.auto_threshold} />
    ${tick("merges", "Automatic matches merge customers' records into one entity")}
    <details open=${Boolean(form.source_filter || form.target_filter || form.pipelines) || undefined}>
      <summary>Conditions and limits</summary>
      <div class="fields">
        <div class="span-2">${field("source_filter", text("source_filter", anyOf))}</div>
        <div class="span-2">${field("target_filter", text("target_filter", anyOf))}</div>
        ${field("pipelines", text("pipelines", { placeholder: `All of ${choices.pipelines.join("|")}` }))}
        ${!isLearned && [
          field("combine", choice("combine")),
          field("min_compared_weight", number("min_compared_weight")),
          field("max_block_pairs", number("max_block_pairs")),
        ]}
      </div>
    </details>
    <${Faults} of=${faults} />
  </div><//>`;
}

/** `a|b` as chips, with a list from which to add a property, or to join one to the last. */
function Attribute({ label, value, properties, empty, onChange }) {
  const parts = value ? value.split("|") : [];
  const add = ({ target }) => {
    onChange((value ?? "") + target.value);
    target.value = "";
  };
  const options = (sign) => properties.map((name) => html`<option value=${sign + name}>${words(name)}</option>`);
  return html`<div class="chips">
    ${parts.map((part, index) => html`<span class="attribute"><bdi>${words(part).replaceAll("+", " + ")}</bdi>
      <button type="button" aria-label="Remove ${part}" onClick=${() => onChange(without(parts, index).join("|"))}>×</button></span>`)}
    ${parts.length === 0 && html`<span class="faint small">${empty}</span>`}
    <select aria-label=${label} title="Add a property" onChange=${add}>
      <option value="">+</option>
      <optgroup label=${parts.length ? "Or the value of" : "Property"}>${options(parts.length ? "|" : "")}</optgroup>
      ${parts.length > 0 && html`<optgroup label="Joined to the last">${options("+")}</optgroup>`}
    </select>
  </div>`;
}

function Comparison({ comparison, set, remove, sides, faults }) {
  const { number, choice } = controls(comparison, set);
  const attribute = (field, properties, empty) => html`<${Attribute} label=${FIELDS[field]} value=${comparison[field]}
    properties=${properties} empty=${empty} onChange=${(value) => set({ [field]: value })} />`;
  return html`
    <tr>
      <td>${attribute("source_attribute", sides[0], "Choose")}
        <div class="with"><span class="muted small">with</span>${attribute("target_attribute", sides[1], "the same")}</div></td>
      <td>${choice("normalise")}</td>
      <td>${choice("method")}</td>
      <td>${comparison.method !== "exact" && number("threshold", { "aria-label": "Agrees from" })}</td>
      <td>${number("weight")}</td>
      <td>${choice("role")}</td>
      <td>${number("common_above", { placeholder: "–" })}</td>
      <td><button type="button" class="quiet small" aria-label="Remove comparison" onClick=${remove}>×</button></td>
    </tr>
    ${faults.length > 0 && html`<tr class="fault"><td colspan="8"><${Faults} of=${faults} /></td></tr>`}`;
}

const HEADS = {
  Compare: "The best pair of values counts.",
  "Read as": "The form in which values are compared.",
  Method: "How similarity is measured.",
  From: "A lower similarity scores 0.",
  Weight: "Its share of the rule's score. A blank is left out.",
  Role: "Required: it must agree. Guard: if it disagrees, the match goes to review.",
  Common: "A value that more records than this have counts as blank.",
  "": "",
};

function Rule({ rule, set, remove, sides, faults }) {
  const { text, number, tick } = controls(rule, set);
  const { comparisons } = rule;
  const total = weightOf(rule);
  const isLearned = rule.kind === "learned";
  const setKind = (kind) => set({ kind, threshold: 0, comparisons: kind === "learned" ? [] : [NEW_COMPARISON] });
  const add = () => set({ comparisons: [...comparisons, { ...NEW_COMPARISON, weight: Math.max(0, +(1 - total).toFixed(6)) }] });
  const actions = html`${tick("review_only", "Review only")}<button type="button" class="quiet small" onClick=${remove}>Remove rule</button>`;
  return html`<${Card} title=${html`<bdi>${words(rule.rule) || "New rule"}</bdi>`} actions=${actions} flush>
    <div class="fields rule">
      <${Field} label="Rule name">${text("rule", { placeholder: "name_and_country" })}<//>
      <${Field} label="Description">${text("description", { placeholder: "What it looks for" })}<//>
      <${Field} label="Kind">${controls(rule, ({ kind }) => setKind(kind)).choice("kind")}<//>
      ${!isLearned && html`<${Field} label="Counts from">${number("threshold", { "aria-label": "Counts from" })}<//>`}
    </div>
    ${!isLearned && html`<div class="scroll"><table class="comparisons">
      <thead><tr>${Object.entries(HEADS).map(([head, help]) => html`<th title=${help}>${head}</th>`)}</tr></thead>
      <tbody>${comparisons.map((each, at) => html`<${Comparison} comparison=${each} sides=${sides}
        faults=${faults.filter((fault) => fault.comparison === at)}
        set=${(fields) => set({ comparisons: changedAt(comparisons, at, fields) })}
        remove=${() => set({ comparisons: without(comparisons, at) })} />`)}</tbody>
    </table></div>`}
    <div class="stack tight rule-foot">
      ${isLearned
        ? html`<p class="muted">The score is the probability that two records are of one party, from a model trained on your records.</p>`
        : html`<div class="row apart">
            <button type="button" class="small" onClick=${add}>Add comparison</button>
            <${Badge} tone=${total === 1 ? "good" : "bad"}>Weights sum to ${Number.isNaN(total) ? "?" : total}<//>
          </div>`}
      <${Faults} of=${faults.filter((fault) => fault.comparison == null)} />
    </div>
  <//>`;
}

export function Rules({ form, set, choices, faults }) {
  const { rules } = form;
  const sides = [form.source_type, form.target_type].map((type) => choices.properties[type] ?? []);
  return html`
    ${rules.map((rule, at) => html`<${Rule} rule=${rule} sides=${sides} faults=${faults.filter((fault) => fault.rule === at)}
      set=${(fields) => set({ rules: changedAt(rules, at, fields) })} remove=${() => set({ rules: without(rules, at) })} />`)}
    <div class="row apart">
      <button type="button" onClick=${() => set({ rules: [...rules, NEW_RULE] })}>Add rule</button>
      <span class="muted small">A required comparison must agree. A guard that disagrees sends the match to review.</span>
    </div>`;
}

// What the seeds' columns and values are called on the pages.
import { words } from "../../ui.js";

export const FIELDS = {
  ruleset: "Name", rule: "Rule name", description: "Description", enabled: "Enabled",
  source_type: "Match these", target_type: "With these", source_filter: "Condition on the first", target_filter: "Condition on the second",
  combine: "Score by", review_threshold: "Review from", auto_threshold: "Accept from",
  min_compared_weight: "Least weight compared", max_block_pairs: "Most pairs in a block", merges: "Merges records", pipelines: "Pipelines",
  kind: "Kind", threshold: "Threshold", review_only: "Review only",
  source_attribute: "Compare", target_attribute: "With", normalise: "Read as", method: "Method", weight: "Weight", role: "Role",
  common_above: "Common above",
};

export const OPTIONS = {
  combine: { max: "The best rule", min: "The worst rule" },
  kind: { weighted: "Weighted", learned: "Learned" },
  method: { exact: "Exact", levenshtein: "Levenshtein", jaro_winkler: "Jaro-Winkler" },
  role: { optional: "Optional", required: "Required", guard: "Guard" },
  normalise: {
    text: "Text", verbatim: "As written", name: "Name", name_words: "Name's words", name_marks: "Jr, II, Ltd", name_initials: "Initials",
    address: "Address", address_numbers: "House numbers", identifier: "Identifier", phone: "Phone", email: "Email",
  },
};

const TYPES = { derived_entity: "Counterparty", external_entity: "Offshore Leaks party", external_address: "Offshore Leaks address" };
export const typeName = (type) => TYPES[type] ?? words(type);

export const attributeName = (attribute) =>
  attribute.split("|").map((each) => each.replaceAll("_", " ").replaceAll("+", " + ")).join(", ");

export function valueName(field, value) {
  if (value == null) return "none";
  if (typeof value === "boolean") return value ? "yes" : "no";
  if (field.endsWith("_type")) return typeName(value);
  return field.endsWith("_attribute") ? attributeName(value) : OPTIONS[field]?.[value] ?? String(value);
}

/** A check's message, which speaks of files and columns, in the form's words. */
export const plain = (message) =>
  /^\S+\.csv/.test(message)
    ? message
    : message
        .replace(/ (in|to) (rules|comparisons)\.csv(, lines [\d, ]+)?/g, "")
        .replace(/^(source|target)_attribute '/, "'")
        .replace(/\b[a-z]+(_[a-z]+)+\b/g, (name) => (FIELDS[name] ? `“${FIELDS[name]}”` : name))
        .replace(/^[a-z]/, (first) => first.toUpperCase());

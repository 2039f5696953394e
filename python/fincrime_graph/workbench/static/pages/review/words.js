// What the review page calls things.
import { counted, words } from "../../ui.js";

export const keysOf = (item) => ({ left: item.left_key, right: item.right_key });
export const idOf = ({ left, right }) => JSON.stringify([left, right].sort());
/** What to send with a decision, from the answer that showed its pair. */
export const seenAt = ({ looked_at, publication }) => ({ looked_at, publication });

const TYPES = {
  customer: "Customer", derived_entity: "Counterparty", list_entry: "List entry",
  external_entity: "Offshore Leaks party", external_address: "Offshore Leaks address",
};
export const typeName = (type) => TYPES[type] ?? words(type);

const RULESETS = {
  customer_customer: "Duplicate customer", customer_derived: "Customer and counterparty", derived_derived: "Duplicate counterparty",
  customer_icij_name: "Name in Offshore Leaks", customer_icij_address: "Address in Offshore Leaks",
  customer_icij_entity_address: "At an offshore entity's address", manual: "Linked by hand",
  ofac: "OFAC", un: "UN", icij: "Offshore Leaks", opensanctions: "OpenSanctions",
};
export const rulesetName = (name) => RULESETS[name] ?? words(name);

export const age = (days) => (days ? counted(days, "day") : "New");

/** The titles of approving and rejecting. */
export const verbs = (item) =>
  item?.kind === "hit" ? { approve: "Confirm hit", reject: "Clear hit" } : { approve: "Approve", reject: "Reject" };

export function done(action, item) {
  const past = item.kind === "hit" ? { approve: "confirmed", reject: "cleared" } : { approve: "approved", reject: "rejected" };
  return { ...past, merge: "merged", split: "split", undo: "undone" }[action];
}

export const outcome = (decided, item) =>
  decided.is_proposal
    ? `Proposed as decision ${decided.decision_id}. It awaits a second person.`
    : `${words(done(decided.action, item))}: ${item.left_label ?? item.left_key}`;

export const REASONS = {
  match: ["Details agree", "Documents checked", "Different parties", "Same household", "Too little in common"],
  hit: ["Details agree", "Documents checked", "Another birth date", "Another country", "Only the name is alike"],
};

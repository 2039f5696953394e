// How nodes, values and edges are named and drawn, on every page about them.
import { html } from "../../vendor/preact-htm.js";
import { link, number, Spinner, Value, words } from "../../ui.js";

const PERSON = "M12 4a4 4 0 1 0 0 8 4 4 0 0 0 0-8zM4 21c1-4 4-6 8-6s7 2 8 6";
const TYPES = {
  entity: ["Entity", "Entities", "#3557d4", "M12 3l9 5-9 5-9-5zM3 12l9 5 9-5M3 16l9 5 9-5"],
  customer: ["Customer record", "Customer records", "#2f7fc1", PERSON],
  account: ["Account", "Accounts", "#13866f", "M3 6h18v12H3zM3 10h18M7 14.5h3"],
  derived_entity: ["Counterparty", "Counterparties", "#7b52c7", "M4 8h15l-4-4M20 16H5l4 4"],
  list_entry: ["List entry", "List entries", "#be2a2a", "M12 3l8 3v6c0 4.5-3.2 7.8-8 9-4.8-1.2-8-4.5-8-9V6zM12 8v4M12 15.5v.01"],
  external_entity: ["Offshore Leaks party", "Offshore Leaks parties", "#b5650d", "M6 3h8l5 5v13H6zM14 3v5h5M9 13h7M9 17h5"],
  external_address: ["Offshore Leaks address", "Offshore Leaks addresses", "#8a7340", "M12 21s7-6 7-11a7 7 0 1 0-14 0c0 5 7 11 7 11zM12 10v.01"],
  event: ["Event", "Events", "#c2417f", "M13 3L5 14h6l-1 7 8-11h-6z"],
  case: ["Case", "Cases", "#56627a", "M3 6h7l2 3h9v10H3z"],
  institution: ["Institution", "Institutions", "#56627a", "M3 9l9-5 9 5zM6 12v5M12 12v5M18 12v5M3 20h18"],
};

/** A type of the bank's own gets its name and a plain look. */
export function look(type) {
  const plain = [words(type), `${words(type)} nodes`, "#56627a", "M12 4l7 4v8l-7 4-7-4V8z"];
  const [one, many, colour, icon] = Object.hasOwn(TYPES, type) ? TYPES[type] : plain;
  return { one, many, colour, icon };
}
export const several = (count, type) => `${number(count)} ${look(type)[count === 1 ? "one" : "many"].toLowerCase()}`;

// An edge's name, and how it reads from its source and from its target.
const EDGES = {
  has_record: ["Record", "Records", "Part of"],
  has_account: ["Holds", "Holds", "Held by"],
  related_to: ["Related", "Related to", "Named by"],
  transaction: ["Payment", "Paid to", "Received from"],
  has_event: ["Event", "Events", "About"],
  in_case: ["In case", "In case", "Events"],
  similar_to: ["Match", "Matches", "Matches"],
  screening_hit: ["Hit", "Resembles", "Resembles"],
  external_relationship: ["Leak tie", "Tied to", "Tied from"],
  address_of: ["Address", "Address of", "Has address"],
};
const wording = (type) => (Object.hasOwn(EDGES, type) ? EDGES[type] : [words(type), `${words(type)}, to`, `${words(type)}, from`]);
export const edgeName = (type) => wording(type)[0];
export const wayOf = ({ edge_type: type, direction }) => wording(type)[direction === "out" ? 1 : 2];

const NAMES = {
  ts: "Time", national_id: "National ID", bic: "BIC", record_key: "Key", entity_key: "Entity ID", is_customer: "Is a customer",
  is_unknown: "Known only from payments", counterparty_account_id: "Account number", counterparty_institution_id: "Institution",
  updated_at: "Updated", customer_type: "Type", lat: "Latitude", lon: "Longitude", is_unknown_account: "Unknown account",
};
export const propertyName = (name) => (Object.hasOwn(NAMES, name) ? NAMES[name] : words(name).replace(/ id$/, " ID"));

export const Icon = ({ type }) => html`
  <svg class="node-icon" viewBox="-5 -5 34 34" role="img" aria-label=${look(type).one}>
    <rect x="-5" y="-5" width="34" height="34" rx="9" fill=${look(type).colour} /><path d=${look(type).icon} />
  </svg>`;

export const address = ({ key, type }, more) => link("entity", { key, type, ...more });
export const NodeLink = ({ node }) => html`
  <a class="node-link" href=${address(node)}><${Icon} type=${node.type} /><bdi>${node.label}</bdi></a>`;
export const KeyLink = ({ of, type }) =>
  of ? html`<a class="key nowrap" href=${address({ key: of, type })}><bdi>${of}</bdi></a>` : html`<${Value} />`;

export const valueOf = (facts, name) => facts.find((fact) => fact.name === name)?.value;

const LEADING = [
  "name", "other_names", "aliases", "customer_type", "date_of_birth", "gender", "nationality", "national_id", "other_identifiers",
  "phone", "other_phones", "email", "other_emails", "address", "postcode", "city", "country", "other_addresses",
];
/** Who it is comes before the rest, and a name is not repeated. */
export function ordered(facts) {
  const place = ({ name }) => (LEADING.includes(name) ? LEADING.indexOf(name) : LEADING.length);
  const repeats = ({ name, value }) => ["full_name", "original_name"].includes(name) && value === valueOf(facts, "name");
  return facts.filter((fact) => !repeats(fact)).sort((a, b) => place(a) - place(b));
}

export const Facts = ({ facts }) => html`
  <dl class="facts">
    ${ordered(facts).map(({ name, value }) => html`<dt>${propertyName(name)}</dt><dd><${Value} of=${value} /></dd>`)}
  </dl>`;

export const Pager = ({ offset, size, total, onChange }) => total > size && html`
  <div class="row pager">
    <span class="muted small grow">${number(offset + 1)}–${number(Math.min(offset + size, total))} of ${number(total)}</span>
    <button class="small" disabled=${offset === 0} onClick=${() => onChange(Math.max(offset - size, 0))}>Previous</button>
    <button class="small" disabled=${offset + size >= total} onClick=${() => onChange(offset + size)}>Next</button>
  </div>`;

/** Says so when a list was cut. */
export const Rest = ({ of: { total, items } }) =>
  total > items.length && html`<p class="pager muted small">The first ${items.length} of ${number(total)}.</p>`;

/** The note fades in when the wait is long. */
export const Waiting = () => html`
  <div><${Spinner} /><p class="waiting muted">The first request after a start builds an index, which can take a minute on a large bank.</p></div>`;

export const offsetIn = (params) => Math.max(parseInt(params.offset) || 0, 0);

// An entity's records side by side, and splitting and merging them.
import { html, useContext, useState } from "../../vendor/preact-htm.js";
import { api, Me, useApi } from "../../api.js";
import { Badge, Card, counted, Dialog, Field, Loaded, percent, toast, Value, words } from "../../ui.js";
import { Listed, pairLink } from "./overview.js";
import { KeyLink, NodeLink, ordered, propertyName, Rest, valueOf } from "./parts.js";

const STATUS = { pending: ["warn", "To review"], accepted: ["good", "Accepted"], rejected: ["", "Rejected"] };

export function Records({ profile: { node, facts, members }, onDecided }) {
  const me = useContext(Me);
  const mayDecide = me.permissions.includes("decide");
  const position = useApi(mayDecide && "api/review/position");
  const matches = useApi("api/entity/matches", { key: node.key, type: node.type });
  const [ticked, setTicked] = useState([]);
  const [asking, setAsking] = useState();
  const keys = members.items.map((member) => member.node.key);

  async function decide(action, body) {
    try {
      const made = await api("POST", `api/review/${action}`, { body: { ...body, ...position.data } });
      const effect = made.is_proposal ? "It holds once another person approves it." : "Entities show it after the next run.";
      toast(`${made.is_proposal ? "Proposed" : "Recorded"} as decision ${made.decision_id}. ${effect}`);
      setTicked([]);
    } finally {
      [position.reload, matches.reload, onDecided].forEach((reload) => reload());
    }
  }
  // A decision says what its maker had seen.
  const isWaiting = position.isReloading;
  const tick = (key) => setTicked(ticked.includes(key) ? ticked.filter((each) => each !== key) : [...ticked, key]);
  const actions = html`
    <span class="muted small">Green values went into the golden record</span>
    ${mayDecide && members.total > 1 && html`
      <button class="small" disabled=${isWaiting || !ticked.length || ticked.length === members.total} title="Tick the records that are another party's"
        onClick=${() => setAsking("split")}>Split off</button>`}
    ${mayDecide && html`<button class="small" disabled=${isWaiting} onClick=${() => setAsking("merge")}>Merge with…</button>`}`;
  const all = new Map(members.items.flatMap((member) => ordered(member.facts)).map((fact) => [fact.name, { name: fact.name, value: fact.name }]));
  const wins = (name, key) => facts.some((fact) => fact.name === name && fact.records.includes(key));
  const columns = [
    { title: "Record", cell: (match) => html`<${KeyLink} of=${match.other.key === match.left_key ? match.right_key : match.left_key} />` },
    { title: "Resembles", cell: ({ other }) => html`<${NodeLink} node=${other} /> ${other.label !== other.key && html`<bdi class="key">${other.key}</bdi>`}` },
    { title: "Ruleset", cell: ({ kind }) => html`<${Value} of=${kind && words(kind)} />` },
    { title: "Score", numeric: true, cell: ({ score }) => percent(score, "") },
    { title: "Status", cell: ({ status }) => html`<${Badge} tone=${STATUS[status][0]}>${STATUS[status][1]}<//>` },
    { title: "", numeric: true, cell: (match) => html`<a href=${pairLink(match)}>Compare</a>` },
  ];
  return html`
    <${Card} title=${counted(members.total, "record")} actions=${actions} flush>
      <div class="scroll"><table class="values members">
        <thead><tr><th></th>${keys.map((key) => html`<th><label>
          ${mayDecide && members.total > 1 && html`<input type="checkbox" aria-label="Split off ${key}" checked=${ticked.includes(key)} onChange=${() => tick(key)} />`}
          <${KeyLink} of=${key} type="customer" />
        </label></th>`)}</tr></thead>
        <tbody>${ordered([...all.values()]).map(({ name }) => html`<tr>
          <th scope="row">${propertyName(name)}</th>
          ${members.items.map((member) => html`<td class=${wins(name, member.node.key) ? "winner" : ""}><${Value} of=${valueOf(member.facts, name)} /></td>`)}
        </tr>`)}</tbody>
      </table></div>
      <${Rest} of=${members} />
    <//>
    <${Loaded} from=${matches}>${(some) => html`<${Listed} title="Other matches" some=${some} columns=${columns} />`}<//>
    ${asking === "split" && html`
      <${Dialog} title="Split off ${counted(ticked.length, "record")}" submit="Split" danger onClose=${() => setAsking()}
        onSubmit=${({ reason }) => decide("split", { keys: ticked, reason })}>
        <p><${Value} of=${ticked} /> will leave this entity at the next run, and stay apart from its other records.</p>
        <${Reason} />
      <//>`}
    ${asking === "merge" && html`
      <${Dialog} title="Merge with another customer" submit="Merge" onClose=${() => setAsking()}
        onSubmit=${({ right, reason }) => right ? decide("merge", { left: keys[0], right, reason }) : Promise.reject(new Error("Choose a customer."))}>
        <${Chooser} key=${me.erasures} except=${node.key} /><${Reason} />
      <//>`}`;
}

const Reason = () => html`<${Field} label="Reason"><textarea name="reason" rows="3" required maxlength="10000" /><//>`;

function Chooser({ except }) {
  const [q, setQ] = useState("");
  const found = useApi(q.trim() && "api/search", { q, type: "customer", limit: 6 });
  function pressed(event) {
    if (event.key !== "Enter") return;
    event.preventDefault();
    setQ(event.target.value);
  }
  function choices({ results }) {
    const others = results.filter(({ node }) => node.key !== except);
    return others.length === 0 ? html`<p class="muted">No other customer was found.</p>` : html`<div>${others.map(({ node, matched, facts }) => html`
      <label class="row candidate" key=${node.key}>
        <input type="radio" name="right" value=${matched.records[0]} /><bdi>${node.label}</bdi>
        <span class="muted small grow"><${Value} of=${valueOf(facts, "date_of_birth")} /></span><bdi class="key">${matched.records[0]}</bdi>
      </label>`)}</div>`;
  }
  return html`
    <${Field} label="Name or identifier"><input maxlength="300" placeholder="Press Enter to search" onKeyDown=${pressed} onChange=${(event) => setQ(event.target.value)} /><//>
    ${q.trim() && html`<${Loaded} from=${found}>${choices}<//>`}`;
}

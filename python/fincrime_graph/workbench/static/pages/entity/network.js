// The neighbourhood graph: what is open, the filter, and the path to a listed party.
import { html, useContext, useEffect, useMemo, useRef, useState } from "../../vendor/preact-htm.js";
import { api, Me } from "../../api.js";
import { counted, Problem, toast } from "../../ui.js";
import { Canvas } from "./canvas.js";
import { EdgePanel, GroupPanel, NodePanel, PathPanel } from "./panels.js";
import { edgeName, Icon, look, Waiting } from "./parts.js";
import { folded, groupId, PAGE, picture } from "./picture.js";

const HOPS = 8;
const OPEN_RECORDS = 6;
const PATH = "path";
const LISTS = {
  "Sanctions and watch lists": undefined,
  "Sanctions only": ["sanctions"],
  "Politically exposed": ["pep"],
  Leaks: ["leak"],
};

async function groupsOf(ids) {
  const groups = await api("GET", "api/graph/neighbours", { params: { id: ids, limit: PAGE } });
  return ids.map((id) => [id, groups.filter((group) => group.of === id).map(folded)]);
}

export function Network({ node: root, members }) {
  const { publication } = useContext(Me);
  const [opened, setOpened] = useState();
  const [hidden, setHidden] = useState(new Set());
  const [path, setPath] = useState([]);
  const [chosen, setChosen] = useState(root.id);
  const [error, setError] = useState();
  const [isSearching, setSearching] = useState(false);
  const lists = useRef();
  const failed = (error) => toast(error.message, { tone: "bad" });

  function reset() {
    const records = members.length <= OPEN_RECORDS ? members.map(({ node }) => node.id) : [];
    groupsOf([root.id, ...records]).then((found) => (setOpened(new Map(found)), setPath([]), setChosen(root.id)), setError);
  }
  useEffect(reset, [publication]);
  const drawing = useMemo(() => opened && picture(root, { opened, hidden, path }), [opened, hidden, path]);
  if (error) return html`<${Problem} error=${error} />`;
  if (!drawing) return html`<${Waiting} />`;

  const expand = (id) => groupsOf([id]).then((found) => setOpened((last) => new Map([...last, ...found])), failed);
  const collapse = (id) => setOpened((last) => new Map([...last].filter(([other]) => other !== id)));
  async function turn(group, offset) {
    const { of: id, edge_type, direction, node_type } = group;
    const [page] = await api("GET", "api/graph/neighbours", { params: { id, edge_type, direction, node_type, offset, limit: PAGE } });
    const kept = [...(group.kept ?? []), ...group.neighbours].filter(({ node }) => opened.has(node.id));
    const turned = (each) => (page && groupId(each) === groupId(group) ? { ...page, offset, kept } : each);
    setOpened((last) => (last.has(id) ? new Map(last).set(id, last.get(id).map(turned)) : last));
  }
  function choose(id) {
    // The edge to a folded group stands for the group.
    const { node, group } = drawing.nodes.get(id) ?? drawing.edges.get(id) ?? {};
    setChosen(group ? groupId(group) : id);
    if (node && !opened.has(id)) expand(id);
    if (group && group.offset === undefined) turn(group, 0).catch(failed);
  }
  function findPath() {
    setSearching(true);
    const params = { key: root.key, type: root.type, category: LISTS[lists.current.value], without: [...hidden], max_hops: HOPS };
    api("GET", "api/graph/path", { params }).then((steps) => (setPath(steps), setChosen(PATH)), failed).finally(() => setSearching(false));
  }
  function toggle(type) {
    const next = new Set(hidden);
    if (!next.delete(type)) next.add(type);
    setHidden(next);
    if (path.some((step) => next.has(step.edge_type))) (setPath([]), setChosen(root.id));
  }

  const edgeTypes = new Set([...[...opened.values()].flat(), ...path.slice(1)].map((each) => each.edge_type).concat(...hidden));
  const nodeTypes = new Set([...drawing.nodes.values()].map(({ node, group }) => node?.type ?? group.node_type));
  const edge = drawing.edges.get(chosen);
  const { node, group } = drawing.nodes.get(chosen) ?? { node: root };
  return html`
    <section class="card network">
      <header>
        <div class="row" role="group" aria-label="Edges to show">
          ${[...edgeTypes].sort().map((type) => html`
            <label class="chip"><input type="checkbox" checked=${!hidden.has(type)} onChange=${() => toggle(type)} />${edgeName(type)}</label>`)}
        </div>
        <div class="row">
          <select ref=${lists} aria-label="Lists">${Object.keys(LISTS).map((name) => html`<option>${name}</option>`)}</select>
          <button class="primary" disabled=${isSearching} onClick=${findPath}>Path to a listed party</button>
          <button onClick=${() => (setHidden(new Set()), reset())}>Reset</button>
        </div>
      </header>
      <${Canvas} drawing=${drawing} opened=${opened} chosen=${chosen} onChoose=${choose} />
      <aside class="stack">
        ${chosen === PATH ? html`<${PathPanel} steps=${path} hops=${HOPS} onChoose=${choose} />`
          : edge ? html`<${EdgePanel} edge=${edge} nodes=${drawing.nodes} />`
          : group ? html`<${GroupPanel} group=${group} of=${drawing.nodes.get(group.of).node} onChoose=${choose} onTurn=${(offset) => turn(group, offset).catch(failed)} />`
          : html`<${NodePanel} node=${node} isRoot=${node.id === root.id} groups=${opened.get(node.id)?.filter((each) => !hidden.has(each.edge_type))}
              onChoose=${choose} onExpand=${() => expand(node.id)} onCollapse=${() => collapse(node.id)} />`}
      </aside>
      <footer class="row small muted">
        ${[...nodeTypes].map((type) => html`<span class="node-link"><${Icon} type=${type} />${look(type).one}</span>`)}
        <span class="grow"></span>
        <span>${counted(drawing.nodes.size, "node")} · click one to expand it</span>
      </footer>
    </section>`;
}

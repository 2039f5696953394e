// Works out which nodes and edges are drawn, and where, from what the user has opened.

/** A group of up to this many is drawn whole. A larger one is folded, and shows a few until it is paged. */
export const WHOLE = 4;
export const PAGE = 10;
const FEW = 2;
const COLUMN = 280;
const ROW = 44;
// The rows between two nodes of a path, for the label.
const STEP = 0.75;

export const groupId = (group) => [group.of, group.edge_type, group.direction, group.node_type].join(" ");

/** Of a folded group's first page, those with a hit stay in sight. */
export const folded = (group) =>
  group.nodes <= WHOLE ? group : { ...group, neighbours: group.neighbours.filter((each, place) => place < FEW || each.has_hit) };

/**
 * `opened` maps a node's id to its groups, `hidden` has edge types, and `path` steps. A group's `kept` are
 * neighbours from its other pages, which stay while they are open themselves.
 */
export function picture(root, { opened, hidden, path }) {
  // A path runs down the first column, where a long one still fits.
  const spine = path.length ? path.map((step) => step.node) : [root];
  const nodes = new Map(spine.map((node) => [node.id, { node, depth: 0, children: [], isOnPath: path.length > 0 }]));
  const edges = new Map();
  function join(parent, id, item, { edge_type: type, direction, edges: count }) {
    if (!nodes.has(id)) {
      nodes.set(id, { depth: nodes.get(parent).depth + 1, children: [] });
      nodes.get(parent).children.push(id);
    }
    Object.assign(nodes.get(id), item);
    const [source, target] = direction === "out" ? [parent, id] : [id, parent];
    const edge = `${type} ${source} ${target}`;
    if (id !== parent && !edges.has(edge)) edges.set(edge, { id: edge, type, source, target, count, group: item.group, isOnPath: item.isOnPath });
  }
  path.slice(1).forEach((step, place) => join(path[place].node.id, step.node.id, { isOnPath: true }, step));
  // A map's loop reaches what is added during it, which makes this a search by breadth.
  for (const id of nodes.keys()) {
    for (const group of opened.get(id) ?? []) {
      if (hidden.has(group.edge_type)) continue;
      const kept = (group.kept ?? []).filter(({ node }) => opened.has(node.id));
      for (const { edges: count, ...neighbour } of [...group.neighbours, ...kept]) {
        join(id, neighbour.node.id, neighbour, { ...group, edges: count });
      }
      if (group.nodes > WHOLE) join(id, groupId(group), { group }, group);
    }
  }
  spine.reduce((row, { id }) => place(nodes, id, row) + STEP, 0);
  return { nodes, edges };
}

/** A tree from left to right with a row for each leaf, so that no label covers another. Returns the next free row. */
function place(nodes, id, row) {
  const item = nodes.get(id);
  const next = item.children.reduce((free, child) => place(nodes, child, free), row);
  const rows = item.children.map((child) => nodes.get(child).position.y);
  item.position = { x: item.depth * COLUMN, y: rows.length ? (rows[0] + rows.at(-1)) / 2 : row * ROW };
  return Math.max(next, row + 1);
}

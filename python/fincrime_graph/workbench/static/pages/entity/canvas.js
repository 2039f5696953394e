// Draws a picture with Cytoscape.
import { html, useEffect, useLayoutEffect, useRef } from "../../vendor/preact-htm.js";
import cytoscape from "../../vendor/cytoscape.js";
import { counted, number } from "../../ui.js";
import { edgeName, look, several } from "./parts.js";

// Cytoscape adds a style tag, which the page's policy forbids, unless an element has this id.
const STYLE_TAG = "__________cytoscape_stylesheet";
// Below this, labels cannot be read.
const LEGIBLE = 0.72;
const MARGIN = 28;

const STYLE = Object.entries({
  node: {
    shape: "round-rectangle", width: 178, height: 34, "background-color": "#fff", "border-width": 1, "border-color": "#cbd1db",
    "background-image": "data(icon)", "background-width": 22, "background-height": 22, "background-position-x": 6,
    label: "data(label)", color: "#171c28", "font-size": 12, "text-valign": "center", "text-halign": "right", "text-margin-x": -145,
    "text-wrap": "ellipsis", "text-max-width": 138, "overlay-opacity": 0,
  },
  "node.open": { "border-color": "data(colour)", "border-width": 1.5 },
  "node.root": { "font-weight": "bold" },
  "node.hit": { "background-color": "#fdeaea", "border-color": "#be2a2a" },
  "node.group": { "background-color": "#eef0f5", "border-style": "dashed", "border-color": "#7f899b", "font-weight": "bold" },
  edge: {
    width: 1.2, "curve-style": "bezier", "control-point-step-size": 22, "line-color": "#b4bcca", "target-arrow-color": "#98a1b1",
    "target-arrow-shape": "triangle", "arrow-scale": 0.8, color: "#5b6577", "font-size": 10.5, "overlay-opacity": 0, "overlay-padding": 6,
    "text-background-color": "#fbfcfd", "text-background-opacity": 1, "text-background-padding": 1.5, "text-events": "yes",
  },
  // Edges leave and enter by the cards' sides.
  "edge.onward": { "source-endpoint": "50% 0", "target-endpoint": "-50% 0" },
  "edge.back": { "source-endpoint": "-50% 0", "target-endpoint": "50% 0" },
  "edge.onward, edge.back, edge.path": { label: "data(label)" },
  // A node's children hang on one stem, so that each label lies by its own card.
  "edge.branch": {
    "curve-style": "round-taxi", "taxi-direction": "horizontal", "taxi-radius": 6, "taxi-turn-min-distance": 4, label: "",
    "source-endpoint": "outside-to-node", "target-endpoint": "outside-to-node",
  },
  "edge.branch.onward": { "taxi-turn": "16px", "target-label": "data(label)", "target-text-offset": 42 },
  "edge.branch.back": { "taxi-turn": "-16px", "source-label": "data(label)", "source-text-offset": 42 },
  "edge.beside": { "curve-style": "unbundled-bezier", "control-point-distances": "data(bend)", "source-endpoint": "50% 0", "target-endpoint": "50% 0" },
  "edge[type = 'similar_to']": { "line-style": "dotted", "target-arrow-shape": "none" },
  "edge.group": { "line-style": "dashed" },
  "edge[type = 'screening_hit']": { "line-color": "#be2a2a", "target-arrow-color": "#be2a2a", color: "#be2a2a" },
  "edge.path": { width: 3, "line-color": "#d97706", "target-arrow-color": "#d97706", color: "#8f5a00", "z-index": 2 },
  "node.path": { "border-color": "#d97706", "border-width": 2.5 },
  "node.chosen": { "underlay-color": "#3557d4", "underlay-opacity": 0.2, "underlay-padding": 4 },
  "edge.chosen": { width: 2.5, "line-color": "#3557d4", "target-arrow-color": "#3557d4", "z-index": 3 },
}).map(([selector, style]) => ({ selector, style }));

function iconOf(type) {
  const { colour, icon } = look(type);
  return `data:image/svg+xml,${encodeURIComponent(`<svg xmlns="http://www.w3.org/2000/svg" width="68" height="68" viewBox="-5 -5 34 34">
    <rect x="-5" y="-5" width="34" height="34" rx="9" fill="${colour}"/>
    <path d="${icon}" fill="none" stroke="#fff" stroke-width="2" stroke-linecap="round" stroke-linejoin="round"/></svg>`)}`;
}

const named = (flags) => Object.keys(flags).filter((name) => flags[name]);

function elements({ nodes, edges }, opened) {
  const drawn = [...nodes].map(([id, { node, group, position, has_hit: hit, isOnPath: path }], place) => {
    const type = node?.type ?? group.node_type;
    const data = { id, label: node?.label ?? several(group.nodes, type), icon: iconOf(type), colour: look(type).colour };
    return { data, position, classes: named({ group, hit, path, root: place === 0, open: opened.has(id) }) };
  });
  // Further edges between the same two would hide behind the first.
  const joined = new Set();
  const isFirst = (...ends) => joined.size < joined.add(ends.sort().join()).size;
  for (const { id, type, source, target, count, group, isOnPath: path } of edges.values()) {
    const [from, to] = [source, target].map((end) => nodes.get(end).position);
    const label = type === "transaction" ? counted(count, "payment") : edgeName(type) + (count > 1 ? ` ×${number(count)}` : "");
    const branch = nodes.get(source).children.includes(target) || nodes.get(target).children.includes(source);
    const classes = named({ group, path, branch: branch && isFirst(source, target), onward: to.x > from.x, back: to.x < from.x, beside: to.x === from.x && !path });
    drawn.push({ data: { id, type, source, target, label, bend: to.y > from.y ? -150 : 150 }, classes });
  }
  return drawn;
}

/** Shows everything if that can be read, and otherwise what is wanted. */
function frame(cy, wanted, least = LEGIBLE) {
  const zoomFor = ({ w, h }) => Math.min((cy.width() - 2 * MARGIN) / w, (cy.height() - 2 * MARGIN) / h, 1.05);
  const whole = cy.nodes().boundingBox();
  const zoom = Math.max(zoomFor(whole), least);
  const box = wanted.boundingBox();
  function centre(low, high, size) {
    const half = (size / 2 - MARGIN) / zoom;
    if (whole[high] - whole[low] <= 2 * half + 1) return (whole[low] + whole[high]) / 2;
    return Math.min(Math.max((box[low] + box[high]) / 2, whole[low] + half), whole[high] - half);
  }
  const [x, y] = [centre("x1", "x2", cy.width()), centre("y1", "y2", cy.height())];
  cy.viewport({ zoom, pan: { x: cy.width() / 2 - x * zoom, y: cy.height() / 2 - y * zoom } });
}

export function Canvas({ drawing, opened, chosen, onChoose }) {
  const box = useRef();
  const graph = useRef();
  const choose = useRef();
  choose.current = onChoose;
  useLayoutEffect(() => {
    const font = { selector: "node, edge", style: { "font-family": getComputedStyle(box.current).fontFamily.replaceAll(/, (-apple-system|"[^"]*")/g, "") } };
    const options = { minZoom: 0.1, maxZoom: 2, autounselectify: true, boxSelectionEnabled: false };
    const cy = (graph.current = cytoscape({ container: box.current, style: [font, ...STYLE], ...options }));
    cy.on("tap", "node, edge", ({ target }) => choose.current(target.id()));
    cy.on("mouseover mouseout", "node, edge", ({ type, target }) => {
      box.current.classList.toggle("pointing", type === "mouseover");
      box.current.title = type === "mouseover" ? target.data("label") : "";
    });
    return () => cy.destroy();
  }, []);
  useEffect(() => {
    const cy = graph.current;
    const before = new Set(cy.nodes().map((node) => node.id()));
    cy.batch(() => (cy.elements().remove(), cy.add(elements(drawing, opened))));
    const added = cy.nodes().filter((node) => !before.has(node.id()));
    const inHand = cy.getElementById(chosen);
    frame(cy, !before.size ? cy.$(".root") : inHand.length ? added.union(inHand) : cy.$(".root, node.path"));
  }, [drawing]);
  useEffect(() => {
    graph.current.$(".chosen").removeClass("chosen");
    graph.current.getElementById(chosen).addClass("chosen");
  }, [drawing, chosen]);
  function zoom(by) {
    const cy = graph.current;
    cy.zoom({ level: cy.zoom() * by, renderedPosition: { x: cy.width() / 2, y: cy.height() / 2 } });
  }
  return html`
    <div class="drawing">
      <span id=${STYLE_TAG} hidden></span>
      <div class="canvas" ref=${box} role="img" aria-label="The network. The panel beside it lists the same neighbours."></div>
      <div class="row zoom">
        <button class="small" aria-label="Zoom out" onClick=${() => zoom(0.8)}>−</button>
        <button class="small" aria-label="Zoom in" onClick=${() => zoom(1.25)}>+</button>
        <button class="small" onClick=${() => frame(graph.current, graph.current.nodes(), 0.1)}>Fit</button>
      </div>
    </div>`;
}

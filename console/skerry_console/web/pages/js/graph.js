// Draws a workflow. A fan-out of any size is one stacked node, which counts its instances.
import cytoscape from "../vendor/cytoscape/cytoscape.esm.min.mjs";
import dagre from "../vendor/cytoscape-dagre/cytoscape-dagre.min.mjs";
import { h } from "./dom.js";
import { graphStyle } from "./graph-style.js";
import { shortened, tally } from "./words.js";

cytoscape.use(dagre);

const OPTIONS = { maxZoom: 2.5, minZoom: 0.1, autounselectify: true, boxSelectionEnabled: false };

export const isStage = (node) => node.kind === "task" || node.kind === "group";

export class Graph {
  #canvas = h("div.canvas", { role: "img" });
  #view = null;
  #shape = null;
  #signal;
  #onPick;
  element = h("div.graph", this.#canvas, h("button", { type: "button", onclick: () => this.#fit() }, "Fit"));

  /** `onPick` gets a node's block and stage, and whether Shift was held. */
  constructor(signal, onPick) {
    [this.#signal, this.#onPick] = [signal, onPick];
  }

  show(graph, stages, chosen) {
    if (this.#signal.aborted) return;
    this.element.classList.toggle("large", graph.nodes.length > 7);
    const view = (this.#view ??= this.#open());
    const shape = JSON.stringify(graph);
    const changed = shape !== this.#shape;
    this.#shape = shape;
    view.batch(() => {
      if (changed) {
        view.elements().remove();
        view.add(elementsOf(graph));
      }
      view.nodes().forEach((node) => {
        node.data(appearance(node.data(), stages?.[node.data("stage")]));
        node.toggleClass("chosen", node.id() === chosen);
      });
    });
    const labels = view.nodes().map((node) => node.data("text").replaceAll("\n", ", "));
    this.#canvas.ariaLabel = `Workflow: ${labels.join("; ")}`;
    if (changed) this.#arrange();
  }

  #open() {
    const view = cytoscape({ container: this.#canvas, style: graphStyle(), ...OPTIONS });
    view.on("tap", "node", (event) => this.#onPick(event.target.data(), event.originalEvent?.shiftKey));
    view.on("resize", () => this.#fit());
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => view.style(graphStyle()), { signal: this.#signal });
    this.#signal.addEventListener("abort", () => view.destroy());
    return view;
  }

  // Across or down, whichever fits larger.
  #arrange() {
    const view = this.#view.resize();
    const standIns = view.add(standInEdges(view));
    const layOut = (rankDir) => {
      view.elements().not("[?previous]").layout({ name: "dagre", rankDir, nodeSep: 30, rankSep: rankDir === "LR" ? 64 : 40 }).run();
      const { w, h } = view.nodes().boundingBox();
      return Math.min(1, view.width() / w, view.height() / h);
    };
    if (layOut("LR") >= layOut("TB")) layOut("LR");
    standIns.remove();
    this.#fit();
  }

  #fit() {
    this.#view?.fit(undefined, 12);
    if (this.#view?.zoom() > 1.1) this.#view.zoom(1.1).center();
  }
}

// Dagre passes over an edge that ends at a group, so while it works it gets edges to the group's first or last stages.
function standInEdges(view) {
  const edges = view.edges("[!previous]").filter((edge) => edge.connectedNodes().some((node) => node.isParent()));
  const between = (from, to) => ({ data: { source: from.id(), target: to.id(), label: "" } });
  return edges.toArray().flatMap((edge) => {
    const [lasts, firsts] = [endsOf(edge.source(), "outgoers"), endsOf(edge.target(), "incomers")];
    return lasts.flatMap((from) => firsts.map((to) => between(from, to)));
  });
}

/** The stages of a group that have no link in this direction to another of it. A lone stage is its own end. */
function endsOf(node, direction) {
  if (!node.isParent()) return [node];
  const inside = node.descendants().filter(":childless");
  const ends = inside.filter((each) => each[direction]("edge[!previous]").connectedNodes().intersection(inside).length < 2);
  return (ends.length ? ends : inside).toArray();
}

function elementsOf({ nodes, edges }) {
  // The frame of a block says nothing if there is no other.
  const alone = nodes.filter((node) => node.kind === "block").length === 1;
  const frame = alone ? nodes[0].id : null;
  return [
    ...nodes.filter((node) => node.id !== frame).map(({ parent, ...node }) => ({
      data: {
        ...node,
        ...appearance(node),
        parent: parent === frame ? undefined : (parent ?? undefined),
        block: node.id.split("/")[0],
        stage: isStage(node) ? node.label : null,
      },
    })),
    ...edges.map((edge) => ({ data: { ...edge } })),
  ];
}

function appearance({ label, details, kind, loop }, stage) {
  const second = stage ? tally(stage) || stage.phase.toLowerCase() : details[0];
  const lines = [loop ? `${label} ↻` : label, ...(second ? [shortened(second, 40)] : [])];
  const wrapped = kind === "group" ? [lines.join(" · ")] : lines.flatMap((line) => line.replace(" done, ", " done\n").split("\n"));
  return {
    text: wrapped.join("\n"),
    phase: stage?.phase ?? "",
    width: Math.max(96, 20 + 7.2 * Math.max(...wrapped.map((line) => line.length))),
    height: 16 + 16 * wrapped.length,
  };
}

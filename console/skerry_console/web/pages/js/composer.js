// The editor's graph, and the forms that add and link its stages.
import { draw, fill, h } from "./dom.js";
import { Graph, isStage } from "./graph.js";
import { addStage, lineOfStage, linkStages } from "./yaml-edits.js";

export function composer(signal, source) {
  const [from, to] = [h("select", { "aria-label": "From stage" }), h("select", { "aria-label": "To stage" })];
  const name = h("input", { name: "name", required: true, placeholder: "name", "aria-label": "Stage's name" });
  const command = h("input", { name: "command", required: true, placeholder: "command, or module:function", "aria-label": "Command" });
  const output = h("input", { name: "output", placeholder: "no data", "aria-label": "Output to pass" });
  const refusal = h("p.error", { role: "alert" });
  let shape = null;

  const graph = new Graph(signal, ({ id, block, stage }, shifted) => {
    if (!stage) return;
    (shifted ? to : from).value = id;
    if (shifted) return attempt(link);
    graph.show(shape, null, id);
    return attempt(() => source.showLine(lineOfStage(source.text, block, stage)));
  });

  function attempt(edit) {
    try {
      edit();
      fill(refusal);
    } catch (error) {
      fill(refusal, error.message);
    }
  }

  function add() {
    const blocks = new Set([...from.options].map((option) => option.value.split("/")[0]));
    source.text = addStage(source.text, blocks.size > 1 ? from.value.split("/")[0] : null, name.value.trim(), command.value.trim());
    name.value = command.value = "";
  }

  function link() {
    const [[block, first], [other, second]] = [from.value.split("/"), to.value.split("/")];
    if (block !== other) throw new Error("to link blocks, write `dependsOn` or read a product");
    source.text = linkStages(source.text, block, first, second, output.value.trim());
  }

  const form = (edit, ...content) =>
    h("form.row", {
      onsubmit(event) {
        event.preventDefault();
        attempt(edit);
      },
    }, content);

  /** With no graph, the last valid one stays, faded. */
  function show(latest) {
    graph.element.classList.toggle("stale", !latest);
    if (!latest) return;
    shape = latest;
    const stages = shape.nodes.filter(isStage).map(({ id, label }) => [id, label]);
    for (const [select, fallback] of [[from, stages[0]], [to, stages.at(-1)]]) {
      const chosen = select.value;
      draw(select, stages, () => stages.map(([value, label]) => h("option", { value }, label)));
      const isKept = stages.some(([id]) => id === chosen) && (select === from || chosen !== from.value);
      select.value = isKept ? chosen : fallback?.[0];
    }
    graph.show(shape, null, from.value);
  }

  const element = h(
    "section.card.stack",
    graph.element,
    h("p.quiet", "Click a stage to find it in the text, and Shift-click another to link them."),
    form(add, name, command, h("button.push", "Add stage")),
    form(link, from, "→", to, h("label", "passing", output), h("button.push", "Link")),
    refusal,
  );
  return { element, show };
}

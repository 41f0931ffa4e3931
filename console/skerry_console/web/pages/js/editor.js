// The page that edits a manifest beside its graph, and submits it.
import { post } from "./api.js";
import { composer } from "./composer.js";
import { draw, fill, h } from "./dom.js";
import { poll } from "./polling.js";
import { Source } from "./source.js";
import { agree, choice, phase } from "./widgets.js";

const STARTER = `apiVersion: skerry.dev/v1alpha1
kind: ProcessingBlock
metadata:
  name: my-block
spec:
  stages:
    - name: greet
      command: [echo, Hello]
`;

export function page(signal) {
  const source = new Source(localStorage.getItem("draft") ?? STARTER, changed);
  const composing = composer(signal, source);
  const verdict = h("div.stack", { role: "status", "aria-label": "Problems" });
  const refusal = h("p.error", { role: "alert" });
  const submitButton = h("button.primary", { onclick: submit, disabled: true }, "Submit");
  const picker = h("input", { type: "file", accept: ".yaml,.yml", hidden: true, onchange: open });
  let checked = null;

  const check = poll(signal, 2000, async () => {
    const { text } = source;
    if (text === checked) return;
    const { draft } = await post(["check"], {}, text);
    if (text !== source.text) return;
    checked = text;
    source.mark(draft.problems.map((problem) => problem.line));
    composing.show(draft.graph);
    submitButton.disabled = draft.problems.length > 0;
    draw(verdict, draft.problems, (problems) => (problems.length ? problems.map(problem) : h("p", phase("Succeeded", "Valid"))));
  });

  const problem = ({ line, message }) =>
    h("p", line > 0 && [choice(`Line ${line}`, () => source.showLine(line)), " "], h("span.error", message));

  function changed() {
    check();
    localStorage.setItem("draft", source.text);
  }

  async function open() {
    const [file] = picker.files;
    const bytes = new Uint8Array(await file.arrayBuffer());
    const encoding = { 0xff: "utf-16le", 0xfe: "utf-16be" }[bytes[0]] ?? "utf-8"; // by its byte-order mark
    picker.value = "";
    try {
      source.text = new TextDecoder(encoding, { fatal: true }).decode(bytes);
      fill(refusal);
    } catch {
      fill(refusal, `${file.name} is neither UTF-8 nor UTF-16; save it as UTF-8`);
    }
  }

  function save() {
    const href = URL.createObjectURL(new Blob([source.text], { type: "application/yaml" }));
    h("a", { href, download: "block.yaml" }).click();
    URL.revokeObjectURL(href);
  }

  async function submit() {
    const { text } = source;
    submitButton.disabled = true;
    fill(refusal);
    try {
      const { replaces } = await post(["check"], {}, text);
      const effect = h("p", "A new run replaces the last one, with its outputs and logs. Its products stay.");
      if (replaces.length && !(await agree(`Replace ${replaces.join(", ")}?`, "Replace and run", effect))) return;
      const { blocks } = await post(["submit"], {}, text);
      location.hash = blocks.length === 1 ? `#/blocks/${blocks[0]}` : "#/";
    } catch (error) {
      fill(refusal, error.message);
    } finally {
      submitButton.disabled = false;
    }
  }

  const fileButtons = [h("button.push", { onclick: () => picker.click() }, "Open…"), h("button", { onclick: save }, "Save")];
  return [
    h("div.row", h("h1", "Editor"), picker, fileButtons, submitButton),
    refusal,
    h("div.halves.editor", h("section.card.stack", source.element, verdict), composing.element),
  ];
}

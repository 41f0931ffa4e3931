// Adds stages and links to a manifest. Each edit only inserts text, so comments and layout stay as they were.
import { isCollection, isMap, isPair, isScalar, isSeq, parseAllDocuments, stringify } from "../vendor/yaml/index.js";

export function addStage(text, block, name, command) {
  const program = /^[\w.]+:\w+$/.test(command) ? `python: ${word(command)}` : `command: [sh, -c, ${JSON.stringify(command)}]`;
  const stages = blockIn(text, block).getIn(["spec", "stages"]);
  if (!isSeq(stages)) throw new Error("the block needs a list of `stages` first");
  if (findStage(stages, name)) throw new Error(`there is already a stage ${name}`);
  return append(text, stages, [`name: ${word(name)}`, program]);
}

/** With an output's name, `to` reads that of `from`. With none, it only waits for it. */
export function linkStages(text, block, from, to, output) {
  if (from === to) throw new Error("a stage cannot be linked to itself");
  if (!output) return addTo(text, block, to, "after", from);
  const declared = stageIn(text, block, from).hasIn(["outputs", output]);
  const giving = declared ? text : addTo(text, block, from, "outputs", output, "{}");
  return addTo(giving, block, to, "inputs", output, `{from: ${word(`${from}.${output}`)}}`);
}

export const lineOfStage = (text, block, name) => text.slice(0, stageIn(text, block, name).range[0]).split("\n").length;

// Quoted if the server's YAML 1.1 would read it as anything but text.
const word = (text) => (/^[\w.:-]+$/.test(text) ? stringify(text, { version: "1.1" }).trim() : JSON.stringify(text));

function blockIn(text, name) {
  const documents = parseAllDocuments(text);
  if (documents.some((each) => each.errors.length)) throw new Error("mend the YAML first");
  const blocks = documents.flatMap((each) => each.get("items")?.items ?? [each.contents]).filter(isMap);
  const found = blocks.find((each) => each.get("kind") === "ProcessingBlock" && (!name || each.getIn(["metadata", "name"]) === name));
  if (!found) throw new Error("there is no such block in the text");
  return found;
}

function findStage(stages, name) {
  for (const stage of isSeq(stages) ? stages.items.filter(isMap) : []) {
    const found = stage.get("name") === name ? stage : findStage(stage.get("stages"), name);
    if (found) return found;
  }
  return null;
}

function stageIn(text, block, name) {
  const stage = findStage(blockIn(text, block).getIn(["spec", "stages"]), name);
  if (!stage) throw new Error(`${name} comes from a template or an alias, so edit it in the text`);
  return stage;
}

/** Adds to a field of a stage: a key and its value to a map, or a key alone to a list. */
function addTo(text, block, name, field, key, value) {
  const stage = stageIn(text, block, name);
  const present = stage.get(field, true);
  const entry = value ? `${word(key)}: ${value}` : word(key);
  if (!present) {
    if (inherits(blockIn(text, block), stage, field)) throw new Error(`${name} inherits its ${field}, so edit them in the text`);
    return append(text, stage, [`${field}: ${value ? `{${entry}}` : `[${entry}]`}`]);
  }
  if (!(value ? isMap : isSeq)(present) || present.anchor) throw new Error(`edit the ${field} of ${name} in the text`);
  if (value ? present.has(key) : present.toJSON().includes(key)) throw new Error(`${name} has ${key} under ${field} already`);
  return append(text, present, [entry]);
}

// A field that is written on a stage hides the inherited one whole.
function inherits(block, stage, field) {
  const template = stage.has("use") && block.getIn(["spec", "templates", stage.get("use")]);
  return stage.has("<<") || (template && (!isMap(template) || template.has(field) || template.has("use") || template.has("<<")));
}

function append(text, collection, lines) {
  const insert = (at, addition) => text.slice(0, at) + addition + text.slice(at);
  const [start] = collection.range;
  const last = collection.items.at(-1);
  if (collection.flow) {
    const entry = lines.length > 1 ? `{${lines.join(", ")}}` : lines[0];
    return last ? insert(endOf(last), `, ${entry}`) : insert(start + 1, entry);
  }
  const indent = " ".repeat(start - (text.lastIndexOf("\n", start - 1) + 1));
  const marked = isSeq(collection) ? lines.map((line, number) => (number ? "  " : "- ") + line) : lines;
  return insert(`${text}\n`.indexOf("\n", endOf(last) - 1), marked.map((line) => `\n${indent}${line}`).join(""));
}

/** Where a node's last value ends, before any comment. */
function endOf(node) {
  const isEmpty = (value) => !value || (isScalar(value) && value.range[0] === value.range[1]);
  if (isPair(node)) return endOf(isEmpty(node.value) ? node.key : node.value);
  return isCollection(node) && !node.flow ? endOf(node.items.at(-1)) : node.range[1];
}

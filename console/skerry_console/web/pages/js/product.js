// The page of one product: its files, a preview of one, and where it came from.
import { get } from "./api.js";
import { draw, fill, h } from "./dom.js";
import { blockLink, choice, empty, parameters, table } from "./widgets.js";
import { bytes, count, moment } from "./words.js";

export function page(_signal, parts) {
  const element = h("div.stack");
  get(["products", ...parts]).then(
    (product) => fill(element, describe(product, ["products", ...parts, "preview"])),
    (error) => fill(element, failure(error)),
  );
  return element;
}

function describe(product, previewPath) {
  const files = h("section.card.scroll", { "aria-label": "Files" });
  const preview = h("section.card.stack.preview", { "aria-label": "Preview" }, empty("Choose a file to see it."));
  let chosen = null;

  function list() {
    draw(files, chosen, () => [
      table(["Size", "File"], product.files.map((file) => [bytes(file.size), choice(file.path, () => open(file), file === chosen)])),
      product.fileCount > product.files.length && empty(`and ${count(product.fileCount - product.files.length)} more`),
    ]);
  }

  async function open(file) {
    chosen = file;
    list();
    const title = [h("strong", file.path), h("code.quiet", `sha256 ${file.sha256}`)];
    fill(preview, title, empty("Reading…"));
    const content = await get(previewPath, { file: file.number }).then((answer) => shown(file, answer), failure);
    if (chosen === file) fill(preview, title, content);
  }

  list();
  if (product.files.length && (product.files.length === 1 || product.files[0].kind !== "text")) open(product.files[0]);
  const facts = `run ${product.run} · ${moment(product.deliveredAt)} · ${bytes(product.size)}`;
  return [
    h("div.row", h("h1", product.name), blockLink(product.block), h("span.quiet", facts)),
    h("code.quiet", product.location),
    h("div.row", parameters(product.parameters)),
    h("div.aside", files, preview),
    provenance(product.provenance),
  ];
}

const failure = (error) => h("p.error", error.message);

function shown(file, { image, text, cut }) {
  if (image) return h("img", { src: image, alt: file.path });
  return [h("pre", { tabindex: 0 }, text), cut && empty("Only the start is shown.")];
}

function provenance({ stages, inputs }) {
  const row = (each) => [each.stage, ...[each.instances, each.kept, each.dropped].map(count), each.reads.join(", ")];
  return h(
    "section.card.stack",
    h("h2", "Made by"),
    table(["Stage", "Instances", "Kept", "Dropped", "Reads"], stages.map(row)),
    inputs.length > 0 && table(["Digest", "Input"], inputs.map((each) => [h("code", each.digest), each.product ?? each.url])),
  );
}

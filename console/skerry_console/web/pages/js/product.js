// The page of one product: its files, a preview of one, and where it came from.
import { get } from "./api.js";
import { draw, fill, h } from "./dom.js";
import { choice, empty, link, parameters, table } from "./widgets.js";
import { bytes, count, moment } from "./words.js";

export function page(_signal, parts) {
  const element = h("div.stack");
  get(["products", ...parts]).then(
    (product) => fill(element, describe(product, ["products", ...parts, "preview"])),
    (error) => fill(element, h("p.error", error.message)),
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
    const content = await get(previewPath, { file: file.number }).then(
      ({ image, text, cut }) => (image ? h("img", { src: image, alt: file.path }) : [h("pre", { tabindex: 0 }, text), cut && empty("Only the start is shown.")]),
      (error) => h("p.error", error.message),
    );
    if (chosen === file) fill(preview, title, content);
  }

  list();
  if (product.files.length && (product.files.length === 1 || product.files[0].kind !== "text")) open(product.files[0]);
  const { stages, inputs } = product.provenance;
  return [
    h("div.row", h("h1", product.name), link(product.block, `#/blocks/${product.block}`), h("span.quiet", `run ${product.run} · ${moment(product.deliveredAt)} · ${bytes(product.size)}`)),
    h("code.quiet", product.location),
    h("div.row", parameters(product.parameters)),
    h("div.aside", files, preview),
    h(
      "section.card.stack",
      h("h2", "Made by"),
      table(["Stage", "Instances", "Kept", "Dropped", "Reads"], stages.map((each) => [each.stage, count(each.instances), count(each.kept), count(each.dropped), each.reads.join(", ")])),
      inputs.length > 0 && table(["Digest", "Input"], inputs.map((each) => [h("code", each.digest), each.product ?? each.url])),
    ),
  ];
}

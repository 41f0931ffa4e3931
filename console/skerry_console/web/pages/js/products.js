// The catalogue, as a page and as a block's tab.
import { get } from "./api.js";
import { draw, h } from "./dom.js";
import { poll } from "./polling.js";
import { empty, link, parameters, table } from "./widgets.js";
import { bytes, count, moment } from "./words.js";

const HEADINGS = ["Product", "Block", "Run", "Delivered", "Files", "Size", "Parameters"];

export const page = (signal) => [h("h1", "Products"), h("section.card", catalogue(signal, {}))];

export function catalogue(signal, { name: block }) {
  const list = h("div");
  const search = h("input", { type: "search", placeholder: "Block or product", "aria-label": "Find a product" });
  const file = h("input", { type: "search", placeholder: "With a file, such as *.fits", "aria-label": "With a file" });
  const refresh = poll(signal, 3000, async () => {
    draw(list, await get(["products"], { block, search: search.value, file: file.value }), ({ products, total }) => [
      total ? table(HEADINGS, products.map(row)) : empty("There is no such product."),
      total > products.length && empty(`and ${count(total - products.length)} older`),
    ]);
  });
  return h("div.stack", h("div.row", { oninput: refresh }, search, file), list);
}

const row = (product) => [
  link(product.name, `#/products/${[product.block, product.delivery, product.name].map(encodeURIComponent).join("/")}`),
  product.block,
  product.run,
  moment(product.deliveredAt),
  count(product.fileCount),
  bytes(product.size),
  h("div.row", parameters(product.parameters)),
];

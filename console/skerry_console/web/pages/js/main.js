// Chooses the page from the address.
import { get, signIn } from "./api.js";
import { fill, h } from "./dom.js";
import { report } from "./polling.js";

const PAGES = {
  blocks: (parts) => (parts.length ? import("./block.js") : import("./blocks.js")),
  products: (parts) => (parts.length ? import("./product.js") : import("./products.js")),
  editor: () => import("./editor.js"),
};
let visit = new AbortController();

async function route() {
  visit.abort();
  const { signal } = (visit = new AbortController());
  await signIn().catch((error) => report(signIn, error));
  const [path, query] = location.hash.slice(2).split("?");
  const [first, ...parts] = path.split("/").filter(Boolean).map(decodeURIComponent);
  const name = Object.hasOwn(PAGES, first) ? first : "blocks";
  const { page } = await PAGES[name](parts);
  if (signal.aborted) return;
  for (const link of document.querySelectorAll("[data-page]")) link.ariaCurrent = link.dataset.page === name ? "page" : null;
  document.title = `${parts.at(-1) ?? name} · Skerry`;
  fill(document.querySelector("main"), page(signal, parts, new URLSearchParams(query))).focus({ preventScroll: true });
}

function showPlace({ cluster, folder }) {
  const name = cluster ? `Cluster: ${cluster}` : "This machine";
  fill(document.getElementById("place"), h("span", { title: `Started in ${folder}` }, name));
}

addEventListener("hashchange", route);
await route();
get(["place"]).then(showPlace, () => {}); // if it fails, the page has said what is wrong

// The page of all blocks, and of the buffer that they share.
import { get } from "./api.js";
import { draw, h } from "./dom.js";
import { poll } from "./polling.js";
import { bar, blockLink, blockPhase, empty, link, table } from "./widgets.js";
import { bytes, count, duration, firstLine, isLive, moment, sum } from "./words.js";

export function page(signal) {
  const list = h("section.card", { "aria-label": "Blocks" });
  const buffer = h("section.card.stack", { "aria-label": "Buffer" });
  const search = h("input.push", { type: "search", placeholder: "Name or phase", "aria-label": "Find a block" });
  const refresh = poll(signal, 1000, async () => {
    const wanted = search.value.toLowerCase();
    const blocks = (await get(["blocks"])).filter((each) => `${each.name} ${each.phase}`.toLowerCase().includes(wanted));
    draw(list, [blocks, wanted, blocks.some(isLive) && Date.now()], () => {
      if (blocks.length) return table(["Block", "Phase", "Done", "Run", "Started", "Time", "Detail"], blocks.map(row));
      return wanted ? empty("No block matches.") : empty("No block has been run yet. ", link("Write one", "#/editor"), ".");
    });
  });
  search.addEventListener("input", refresh);
  poll(signal, 10_000, async () => draw(buffer, await get(["buffer"]), bufferUse));
  return [h("div.row", h("h1", "Blocks"), search), list, buffer];
}

const row = (block) => [
  blockLink(block.name),
  blockPhase(block),
  [bar({ [block.phase]: block.done }, block.total), `${count(block.done)}/${count(block.total)}`],
  block.run,
  moment(block.startedAt),
  duration(block.startedAt, block.endedAt),
  firstLine(block.message),
];

function bufferUse({ total, free, blocks, products, imports }) {
  const largest = Object.entries(blocks).sort((a, b) => b[1] - a[1]).slice(0, 10);
  const own = sum(Object.values(blocks)) + products + imports;
  const uses = [["Products", products], ["Imports", imports], ...largest.map(([name, size]) => [blockLink(name), size])];
  return [
    h("div.row", h("h2", "Buffer"), h("span.push.quiet", `Skerry holds ${bytes(own)}. ${bytes(free)} of ${bytes(total)} is free.`)),
    bar({ Running: own, [free < total / 10 ? "Failed" : "Skipped"]: total - free - own }, total, { wide: true }),
    table(["Held by", "Size"], uses.map(([holder, size]) => [holder, [bar({ Running: size }, own), bytes(size)]])),
  ];
}

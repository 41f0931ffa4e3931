// The page of one block. Its tab, stage and instance are kept in the address.
import { actions } from "./actions.js";
import { get } from "./api.js";
import { causes } from "./causes.js";
import { draw, fill, h } from "./dom.js";
import { Graph } from "./graph.js";
import { logs } from "./logs.js";
import { poll } from "./polling.js";
import { catalogue } from "./products.js";
import { queues } from "./queues.js";
import { timeline } from "./timeline.js";
import { bar, blockPhase, choice, parameters, phase, table } from "./widgets.js";
import { count, duration, firstLine, isLive, sum, tally } from "./words.js";

const TABS = { Timeline: timeline, Logs: logs, Queues: queues, Products: catalogue };

export function page(signal, [name], query) {
  const view = { name, tab: "Timeline", stage: query.get("stage"), instance: query.get("instance"), block: null, go };
  if (Object.hasOwn(TABS, query.get("tab"))) view.tab = query.get("tab");
  const [heading, given, stages, panel] = [h("div.row"), h("div.row"), h("div.scroll"), h("div")];
  const tabs = h("nav", { "aria-label": "Detail" });
  const [steering, why] = [actions(view, () => refresh()), causes(signal, view)];
  const graph = new Graph(signal, (node) => node.stage && node.block === name && pick(node.stage));
  let tabVisit;
  signal.addEventListener("abort", () => tabVisit?.abort());

  const refresh = poll(signal, 1000, async () => {
    view.block = await get(["blocks", name]);
    if (signal.aborted) return;
    if (!tabVisit) openTab();
    show();
  });

  function pick(stage) {
    go({ stage: stage === view.stage ? null : stage, instance: null });
  }

  function go(changes) {
    Object.assign(view, changes);
    const fields = ["tab", "stage", "instance"].filter((key) => view[key]).map((key) => [key, view[key]]);
    history.replaceState(null, "", `#/blocks/${name}?${new URLSearchParams(fields)}`);
    if ("tab" in changes || "stage" in changes) openTab();
    if (changes.tab && changes.instance) panel.scrollIntoView({ block: "center" });
    show();
  }

  function openTab() {
    tabVisit?.abort();
    tabVisit = new AbortController();
    fill(panel, TABS[view.tab](tabVisit.signal, view));
  }

  function show() {
    const { status } = view.block;
    const tick = isLive(status) && Date.now();
    draw(heading, [status, tick], () => headline(status));
    draw(given, view.block.parameters, parameters);
    draw(stages, [status, view.stage, tick], () => stageTable(status, view.stage, pick));
    const tabButton = (tab) => h("button", { "data-key": tab, "aria-current": tab === view.tab, onclick: () => go({ tab }) }, tab);
    draw(tabs, [view.tab, view.stage], () => [
      Object.keys(TABS).map(tabButton),
      view.stage && h("button.push", { onclick: () => pick(view.stage) }, `Only ${view.stage} ✕`),
    ]);
    graph.show(view.block.graph, status.stages, view.stage && `${name}/${view.stage}`);
    steering.update();
    why.update();
  }

  return [
    h("div.row", heading, steering.element),
    given,
    why.element,
    h("div.halves", h("section.card", graph.element), h("section.card", { "aria-label": "Stages" }, stages)),
    h("section.card", tabs, panel),
  ];
}

function headline(status) {
  const { name, run, done, total, startedAt, endedAt } = status;
  const facts = [`run ${run}`, `${count(done)}/${count(total)} done`, duration(startedAt, endedAt)];
  return [h("h1", name), blockPhase(status), h("span.quiet", facts.filter(Boolean).join(" · "))];
}

function stageTable(status, chosen, pick) {
  const depth = (stage) => (stage.group ? 1 + depth(status.stages[stage.group]) : 0);
  const rows = Object.entries(status.stages).map(([name, stage]) => [
    ["\u2003".repeat(depth(stage)), choice(name, () => pick(name), name === chosen)],
    phase(stage.phase),
    duration(stage.startedAt, stage.endedAt),
    detail(stage).filter(Boolean).map((line) => h("div", line)),
  ]);
  return table(["Stage", "Phase", "Time", "Detail"], rows);
}

function detail(stage) {
  const { Pending, ...begun } = stage.instances;
  const { done, total } = stage.progress ?? {};
  const counters = Object.entries(stage.counters).filter(([name]) => !name.includes(".")); // the others are queues'
  return [
    tally(stage) && [bar(begun, sum(Object.values(stage.instances))), tally(stage)],
    stage.progress && (total ? [bar({ Running: done }, total), `${Math.round((100 * done) / total)}%`] : `${done} done`),
    stage.reason !== "Reused" && firstLine(stage.message),
    stage.reused > 0 && `${count(stage.reused)} kept from an earlier run`,
    stage.rerun.length > 0 && `runs again, since ${stage.rerun.join(", or ")}`,
    ...Object.entries(stage.addresses).map(([port, address]) => `${port} at ${address}`),
    counters.map(([name, amount]) => `${name} ${count(amount)}`).join(", "),
  ];
}

// The tab that finds an instance, failures first, and shows its attempts and their logs.
import { get, post } from "./api.js";
import { draw, h } from "./dom.js";
import { poll } from "./polling.js";
import { choice, empty, phase, table } from "./widgets.js";
import { count, duration, firstLine, isLive } from "./words.js";

export function logs(signal, view) {
  const path = (part) => ["blocks", view.name, part];
  const search = h("input", { type: "search", placeholder: "Name, phase or message", "aria-label": "Find an instance" });
  const [list, attempts, texts] = [h("div.scroll"), h("div.stack"), h("div.stack")];
  const dashboards = new Map();
  let attempt = null;
  let settled = null;

  const refreshList = poll(signal, 2000, async () => {
    const { instances, total } = await get(path("instances"), { stage: view.stage, search: search.value });
    if (!view.instance && instances.length && !signal.aborted) select(instances[0].id);
    const row = (each) => [choice(each.id, () => select(each.id), each.id === view.instance), phase(each.phase)];
    draw(list, [instances.map((each) => [each.id, each.phase]), total, view.instance], () => [
      table(["Instance", "Phase"], instances.map(row)),
      total > instances.length && empty(`and ${count(total - instances.length)} more`),
      !total && empty("No instance matches."),
    ]);
  });
  search.addEventListener("input", refreshList);

  const refreshLog = poll(signal, 1500, async () => {
    const { instance: id, block } = view;
    const state = JSON.stringify([id, attempt, block.status.uid, block.status.run]);
    if (!id || state === settled) return;
    const [instance] = (await get(path("instances"), { stage: id })).instances;
    if (!instance) return;
    const shown = attempt ?? instance.launches.at(-1)?.attempt;
    const tails = shown || instance.keptFrom ? await get(path("log"), { instance: id, attempt: shown }) : [];
    const dashboard = await dashboardOf(instance);
    if (id !== view.instance) return;
    draw(attempts, [instance, shown, dashboard, isLive(instance) && Date.now()], () => describe(instance, shown, dashboard));
    showTails(id, shown, tails);
    settled = isLive(instance) ? null : state;
  });

  function select(instance) {
    attempt = settled = null;
    view.go({ instance });
    refreshList();
    refreshLog();
  }

  async function dashboardOf({ id, stage, phase, launches }) {
    if (phase !== "Running" || !view.block.dask.includes(stage)) return null;
    const key = `${id} ${launches.length}`;
    if (!dashboards.get(key)?.url) {
      dashboards.set(key, await post(path("dashboard"), { instance: id }).catch((error) => ({ fault: error.message })));
    }
    return dashboards.get(key);
  }

  function describe(instance, shown, dashboard) {
    const row = (launch) => [
      choice(launch.hook ? `${launch.hook} ${launch.attempt}` : `attempt ${launch.attempt}`, () => {
        attempt = launch.attempt;
        refreshLog();
      }, launch.attempt === shown),
      [...new Set(launch.machines)].join(", "),
      duration(launch.startedAt, launch.endedAt),
      outcome(launch),
    ];
    return [
      h(
        "div.row",
        h("strong", instance.id),
        phase(instance.phase),
        h("span.quiet", instance.keptFrom ? `kept from run ${instance.keptFrom}` : firstLine(instance.message)),
        dashboard?.fault && h("span.push.error", `No dashboard: ${dashboard.fault}`),
        dashboard?.url && h("a.push", { href: dashboard.url, target: "_blank", rel: "noreferrer", "data-key": "dask" }, "Dask dashboard ↗"),
      ),
      instance.launches.length > 0 && table(["Attempt", "Machine", "Time", "Outcome"], instance.launches.map(row)),
    ];
  }

  // A log follows its end, unless the user has scrolled away from there.
  function showTails(id, shown, tails) {
    const name = ({ log }) => [log.hook, log.member].filter(Boolean).join(" ");
    draw(texts, [id, shown, tails.map((tail) => [name(tail), tail.cut])], () => [
      tails.map((tail) => [
        tails.length > 1 && h("strong", name(tail)),
        tail.cut && h("p.quiet", "Only the end is shown. For all of it: ", h("code", `skerry logs ${view.name} ${id} --all`)),
        h("pre", { tabindex: 0, role: "log", "aria-label": `Log of ${name(tail)}` }),
      ]),
      !tails.length && empty("It has written nothing."),
    ]);
    texts.querySelectorAll("pre").forEach((pre, number) => {
      const following = pre.scrollHeight - pre.scrollTop - pre.clientHeight < 20;
      if (pre.textContent !== tails[number].text) pre.textContent = tails[number].text;
      if (following) pre.scrollTop = pre.scrollHeight;
    });
  }

  return h("div.aside", h("div.stack", search, list), h("div.stack", attempts, texts));
}

function outcome({ cause, message, startedAt, endedAt }) {
  if (cause) return h("span.error", `${cause}: ${firstLine(message)}`);
  return endedAt ? "succeeded" : startedAt ? "running" : "starting";
}

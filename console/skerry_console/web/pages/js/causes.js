// Says, above all else on a block's page, why it failed or what it waits for.
import { get } from "./api.js";
import { draw, h } from "./dom.js";
import { poll } from "./polling.js";
import { blockLink, choice, phase } from "./widgets.js";
import { count, firstLine, isCutOff, isLive } from "./words.js";

const ORDINARY = ["", "Waiting", "Reused", "Resumed"];

export function causes(signal, view) {
  const element = h("div");
  let found = [];
  let askedAt = null;

  const refresh = poll(signal, 2000, async () => {
    const status = view.block?.status;
    const state = JSON.stringify(status);
    if (!status || (state === askedAt && !isLive(status))) return;
    found = status.run ? await get(["blocks", view.name, "causes"]) : [];
    askedAt = state;
    show();
  });

  function show() {
    const { phase, message, waitsFor, notes, stages } = view.block.status;
    const failed = phase === "Failed" || isCutOff(view.block.status);
    // A wait for resources, or a loop at its limit, is not in any instance's message.
    const messages = [message, ...found.map(({ instance }) => instance.message)];
    const own = Object.entries(stages)
      .filter(([, stage]) => stage.phase === "Failed" || (isLive(stage) && !ORDINARY.includes(stage.reason)))
      .filter(([name]) => !found.some(({ instance }) => instance.stage === name))
      .map(([name, stage]) => [name, firstLine(stage.message)])
      .filter(([, line]) => !messages.some((text) => text.includes(line)));
    draw(element, [phase, message, waitsFor, notes, found, own], () => {
      const parts = [
        message && h("h2", found.length ? firstLine(message) : message),
        waitsFor.length > 0 && h("p.row", "Waits for", waitsFor.map(blockLink)),
        ...found.map(cause),
        ...own.map(([name, line]) => h("p", h("strong", name), ` ${line}`)),
        ...notes.map((note) => h("p.quiet", `Note: ${note}`)),
      ].filter(Boolean);
      const tone = failed ? "Failed" : found.length || own.length || waitsFor.length ? "Pending" : "Skipped";
      return parts.length > 0 && h(`section.card.stack.why.${tone}`, { "aria-label": "Why" }, parts);
    });
  }

  function cause({ instance, count: alike }) {
    const failure = instance.launches.findLast((launch) => launch.cause);
    const [line, ...rest] = (instance.message || failure.message).split("\n");
    const showLog = () => view.go({ tab: "Logs", stage: null, instance: instance.id });
    return [
      h(
        "p.row",
        phase(instance.phase, instance.reason || instance.phase),
        h("strong", instance.id),
        alike > 1 && h("span.quiet", `and ${count(alike - 1)} more`),
        h("span", instance.message ? line : `attempt ${failure.attempt} failed: ${line}`),
        instance.launches.length > 0 && choice(`Log of ${instance.id}`, showLog),
      ),
      rest.length > 0 && h("pre", rest.slice(-5).join("\n")),
    ];
  }

  function update() {
    show();
    if (askedAt === null || !isLive(view.block.status)) refresh();
  }

  return { element, update };
}

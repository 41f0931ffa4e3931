// The tab that shows each attempt in time, with waiting apart from work.
import { get } from "./api.js";
import { draw, h } from "./dom.js";
import { poll } from "./polling.js";
import { choice, empty } from "./widgets.js";
import { isLive, seconds, sum } from "./words.js";

const KINDS = ["waiting", "starting", "running", "succeeded", "failed", "stopped"];

export function timeline(signal, view) {
  const element = h("div.timeline");
  let drawnAt = null;
  poll(signal, 1500, async () => {
    const { status } = view.block;
    const state = JSON.stringify(status);
    if (state === drawnAt && !isLive(status)) return;
    const rows = status.run ? await get(["blocks", view.name, "timeline"], { stage: view.stage }) : [];
    draw(element, rows, () => (rows.length ? chart(rows, view) : empty("Nothing has been started in this run.")));
    drawnAt = state;
  });
  return element;
}

function chart(rows, view) {
  const all = rows.flatMap((row) => row.spans);
  const start = all.reduce((least, span) => Math.min(least, span.start), Infinity);
  const length = all.reduce((most, span) => Math.max(most, span.end - start), 0.001);
  const share = (amount) => `${(100 * amount) / length}%`;
  const piece = (span) =>
    h(`i.span.${span.kind}`, {
      title: `${span.kind}: ${seconds(span.end - span.start)}`,
      style: { left: share(span.start - start), width: share(span.end - span.start) },
    });
  const lane = ({ label, instance, spans }) =>
    h(
      "div.lane",
      instance ? choice(label, () => view.go({ tab: "Logs", instance })) : h("span.quiet", label),
      h("div.track", { role: "img", "aria-label": inWords(spans) }, spans.map(piece)),
    );
  return [
    h("div.lane", h("span"), h("div.axis", [1, 2, 3, 4].map((quarter) => h("span", seconds((length * quarter) / 4))))),
    rows.map(lane),
    h("div.lane", h("span"), h("div.row.legend.quiet", KINDS.map((kind) => h("span", h(`i.span.${kind}`), kind)))),
  ];
}

const inWords = (spans) =>
  Object.entries(Object.groupBy(spans, (span) => span.kind))
    .map(([kind, alike]) => `${kind} ${seconds(sum(alike.map((span) => span.end - span.start)))}`)
    .join(", ");

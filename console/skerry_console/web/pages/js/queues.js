// The tab of queues. A rate is the growth of a count over the last few seconds.
import { draw, h } from "./dom.js";
import { poll } from "./polling.js";
import { empty, table } from "./widgets.js";
import { count, isLive } from "./words.js";

const WINDOW = 6; // samples

export function queues(signal, view) {
  const element = h("div");
  let samples = [];
  poll(signal, 1000, async () => {
    const { block } = view;
    const sameRun = ({ block: { status } }) => status.uid === block.status.uid && status.run === block.status.run;
    if (samples.at(-1)?.block !== block) samples = [...samples.filter(sameRun), { block, at: performance.now() }].slice(-WINDOW);
    const [first, last] = [samples[0], samples.at(-1)];
    const rate = (now, before) =>
      isLive(block.status) && first !== last ? `${count(Math.round((10_000 * (now - before)) / (last.at - first.at)) / 10)}/s` : "–";
    const rows = block.queues.flatMap((queue, number) => rowsOf(queue, first.block.queues[number] ?? queue, rate));
    draw(element, rows, () =>
      rows.length ? table(["Queue", "End", "Messages", "Rate", "Dropped", "Lag"], rows) : empty("This block has no queues."),
    );
  });
  return element;
}

const rowsOf = (queue, before, rate) => [
  [
    `${queue.queue} (${queue.delivery})`,
    `from ${queue.publishers.join(", ") || "outside"}`,
    count(queue.published),
    rate(queue.published, before.published),
    count(queue.dropped),
    "",
  ],
  ...queue.subscriptions.map(({ stage, received, dropped, lag }, number) => [
    "",
    `to ${stage}`,
    count(received),
    rate(received, before.subscriptions[number]?.received ?? 0),
    count(dropped),
    lag === null ? "unknown" : `${count(lag)} behind`,
  ]),
];

// Cancel, finish and rerun. Each asks first.
import { post } from "./api.js";
import { draw, fill, h } from "./dom.js";
import { agree } from "./widgets.js";
import { isCutOff, isLive } from "./words.js";

export function actions(view, refresh) {
  const [note, buttons] = [h("span", { role: "status" }), h("div.row")];

  async function act(verb, meanwhile, query) {
    fill(note, h("span.quiet", meanwhile));
    await post(["blocks", view.name, verb], query).then(
      () => fill(note),
      (error) => fill(note, h("span.error", error.message)),
    );
    refresh();
  }

  async function cancel() {
    const effect = h("p", "Its programs are stopped. What has succeeded is kept for a rerun.");
    if (await agree(`Cancel ${view.name}?`, "Cancel the block", effect)) await act("cancel", "Cancelling…");
  }

  async function finish() {
    const effect = h("p", "Its running stages are asked to end, and what they wrote is published.");
    if (await agree(`Finish ${view.name}?`, "Finish the block", effect)) await act("finish", "Finishing…");
  }

  async function rerun() {
    const stages = Object.keys(view.block.status.stages);
    const queries = [{}, { failed: true }, ...stages.map((from) => ({ from }))];
    const labels = ["what failed or has changed", "only what failed", ...stages.map((stage) => `${stage}, and all that follows`)];
    const what = h("select", labels.map((label) => h("option", label)));
    if (await agree(`Rerun ${view.name}?`, "Rerun the block", h("label", "Run again", what))) {
      await act("rerun", "Starting…", queries[what.selectedIndex]);
    }
  }

  function update() {
    const { status, realtime } = view.block;
    draw(buttons, [isLive(status), isCutOff(status), realtime], ([live, cutOff]) => [
      live && realtime && h("button", { onclick: finish }, "Finish"),
      live && h("button.danger", { onclick: cancel }, "Cancel"),
      (!live || cutOff) && h("button.primary", { onclick: rerun }, "Rerun"),
    ]);
  }

  return { element: h("div.row.push", note, buttons), update };
}

// The small parts that several pages share.
import { h } from "./dom.js";
import { isCutOff, shortened } from "./words.js";

export const phase = (name, label = name) => h(`span.phase.${name}`, label);
export const blockPhase = (status) => (isCutOff(status) ? phase("Failed", "Cut off") : phase(status.phase));
export const empty = (...text) => h("p.empty", text);
export const link = (text, href) => h("a", { href, "data-key": href }, text);
export const blockLink = (name) => link(name, `#/blocks/${name}`);

export const choice = (text, onclick, current = false) =>
  h("button.link", { type: "button", onclick, "data-key": text, "aria-current": current }, text);

export const table = (headings, rows) =>
  h(
    "table",
    h("thead", h("tr", headings.map((heading) => h("th", { scope: "col" }, heading)))),
    h("tbody", rows.map((cells) => h("tr", cells.map((cell) => h("td", cell))))),
  );

/** `parts` gives how much of the total is in each phase. */
export function bar(parts, total, { wide = false } = {}) {
  const shares = Object.entries(parts).filter(([, amount]) => amount > 0);
  const pieces = shares.map(([name, amount]) => h(`i.${name}`, { style: { width: `${(100 * amount) / total}%` } }));
  return h(wide ? "span.bar.wide" : "span.bar", { "aria-hidden": true }, pieces);
}

export const parameters = (values) =>
  Object.entries(values).map(([name, value]) => {
    const text = `${name}=${typeof value === "string" ? value : JSON.stringify(value)}`;
    return h("code.quiet", { title: text }, shortened(text, 100));
  });

/** Resolves to whether the user agreed. */
export function agree(title, verb, ...content) {
  const buttons = h("div.row", h("button.push", { value: "no" }, "Go back"), h("button.primary", { value: "yes" }, verb));
  const dialog = h("dialog", { "aria-label": title }, h("form.stack", { method: "dialog" }, h("h2", title), content, buttons));
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) =>
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    }),
  );
}

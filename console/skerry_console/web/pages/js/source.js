// A text box with line numbers.
import { draw, h } from "./dom.js";

export class Source {
  #gutter = h("div.gutter", { "aria-hidden": true });
  #area = h("textarea", { "aria-label": "Manifest", spellcheck: "false", autocapitalize: "off", wrap: "off" });
  #faulty = [];
  element = h("div.source", this.#gutter, this.#area);

  constructor(text, onChange) {
    this.#area.value = text;
    this.#area.addEventListener("scroll", () => (this.#gutter.scrollTop = this.#area.scrollTop));
    this.#area.addEventListener("input", () => {
      this.mark(this.#faulty);
      onChange();
    });
    this.#area.addEventListener("keydown", (event) => {
      if (event.key !== "Enter" || event.isComposing) return;
      event.preventDefault();
      const line = this.text.slice(0, this.#area.selectionStart).split("\n").at(-1);
      this.#type(`\n${line.match(/^ *(- )?/)[0].replace("-", " ")}`);
    });
    this.mark([]);
  }

  get text() {
    return this.#area.value;
  }

  set text(text) {
    const [focused, { scrollTop }] = [document.activeElement, this.#area];
    this.#area.focus();
    this.#area.select();
    this.#type(text);
    this.#area.scrollTop = scrollTop;
    focused?.focus();
  }

  mark(lines) {
    this.#faulty = lines;
    draw(this.#gutter, [this.text.split("\n").length, lines], ([length]) =>
      Array.from({ length }, (_, index) => h(lines.includes(index + 1) ? "div.error" : "div", index + 1)),
    );
  }

  showLine(number) {
    const lines = this.text.split("\n");
    const start = lines.slice(0, number - 1).reduce((offset, line) => offset + line.length + 1, 0);
    this.#area.focus({ preventScroll: true });
    this.#area.setSelectionRange(start, start + (lines[number - 1]?.length ?? 0));
    this.#area.scrollTop = (number - 5) * parseFloat(getComputedStyle(this.#area).lineHeight);
  }

  // The one way to change the text that Ctrl-Z can take back.
  #type(text) {
    document.execCommand("insertText", false, text);
  }
}

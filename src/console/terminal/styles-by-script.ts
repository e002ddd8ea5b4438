// xterm.js writes <style> elements and style attributes, which the content security policy refuses as inline styles.
// The policy does let a script set styles through the CSS object model, so these hand them over that way.

class ScriptedStyle extends HTMLElement {
  readonly #sheet = new CSSStyleSheet();

  override set textContent(rules: string) {
    this.#sheet.replaceSync(rules);
  }

  connectedCallback(): void {
    document.adoptedStyleSheets = [...document.adoptedStyleSheets, this.#sheet];
  }

  disconnectedCallback(): void {
    document.adoptedStyleSheets = document.adoptedStyleSheets.filter((sheet) => sheet !== this.#sheet);
  }
}

customElements.define("scripted-style", ScriptedStyle);

// A cell with a 24-bit colour is a span with a style attribute.
HTMLSpanElement.prototype.setAttribute = function (name, value): void {
  if (name === "style") this.style.cssText = value;
  else Element.prototype.setAttribute.call(this, name, value);
};

/** Each `style` element that `build` makes is a scripted one. xterm.js makes all of its own as it opens. */
export function withScriptedStyles(build: () => void): void {
  const createElement = document.createElement.bind(document);
  document.createElement = (tag: string): HTMLElement => (tag === "style" ? new ScriptedStyle() : createElement(tag));
  try {
    build();
  } finally {
    Reflect.deleteProperty(document, "createElement");
  }
}

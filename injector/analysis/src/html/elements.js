// Elements, and numbers as people read them. Text only ever enters the page as text nodes and properties.

/** @typedef {Node | string | null} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {...Child} children
 */
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children.filter((child) => child !== null));
  return made;
}

/** @param {string} text */
const small = (text) => (text ? element('small', '', text) : null);

/** @param {number} count */
const grouped = (count) => count.toLocaleString('en-US');

/** @param {number} value */
const threeDigits = (value) => (value < 999.5 ? value.toPrecision(3) : grouped(Math.round(value)));

/** @param {number} ns */
function duration(ns) {
  if (ns < 999.5) return `${Math.round(ns)} ns`;
  if (ns < 999.5e3) return `${threeDigits(ns / 1e3)} µs`;
  return ns < 999.5e6 ? `${threeDigits(ns / 1e6)} ms` : `${threeDigits(ns / 1e9)} s`;
}

/** @param {number} ns */
const signedDuration = (ns) => (ns < 0 ? '−' : '+') + duration(Math.abs(ns));

/** @param {number} ns */
const seconds = (ns) => `${(Math.floor(ns / 1e6) / 1e3).toFixed(3)} s`;

/** @param {Values} values */
const listed = (values) =>
  Object.entries(values).map(([key, value]) => `${key} = ${JSON.stringify(value)}`).join(', ');

/**
 * Shows one of several views, with buttons to choose if there is a choice.
 * @param {[string, () => Node][]} views
 */
function switcher(views) {
  const shown = element('div', '');
  const buttons = views.map(([name, view]) => {
    const button = element('button', '', name);
    button.onclick = () => {
      for (const other of buttons) other.ariaPressed = String(other === button);
      shown.replaceChildren(view());
    };
    return button;
  });
  buttons[0]?.click();
  return element('div', '', views.length > 1 ? element('div', 'switch', ...buttons) : null, shown);
}

// Builds elements. Every name and value is someone else's text, and reaches the page only through `el`, as a text node.

/** Returns an element. `tag` may name classes, as in "div.card". Children that are false or undefined are left out. */
function el(tag, properties, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = Object.assign(document.createElement(name), properties);
  element.classList.add(...classes);
  for (const child of children.flat(3)) if (child || child === 0) element.append(child);
  return element;
}

const number = (value) => value.toLocaleString("en", { maximumFractionDigits: 1 });
const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;
const note = (text) => text && el("p.soft", {}, text);
const card = (...children) => el("div.card", {}, children);
const chips = (words) => el("div.chips", {}, words.map((word) => el("span.chip", {}, word)));
const heading = (title, aside) => el("h3", {}, el("span", {}, title), el("span.soft", {}, aside));
const folded = (title, words) => words.length > 0 && el("details", {}, el("summary", {}, title), chips(words));
const meter = (share) => el("span.meter", {}, share > 0 && el("i", { style: `width: ${100 * share}%` }));
const shaded = (share, title = "") => el("i", { style: `--share: ${Math.round(100 * share)}%`, title });
const block = (children) => el("div", {}, children);

function facts(pairs) {
  const known = pairs.filter(([, value]) => value);
  return el("dl", {}, known.map(([name, value]) => [el("dt", {}, name), el("dd", {}, value)]));
}

/** Returns a table. Each cell knows its column's name, which a narrow screen shows beside it. */
function table(classes, columns, rows) {
  const head = columns.map((column) => (column instanceof Element ? column : el("th", {}, column)));
  const row = (cells) => el("tr", {}, cells.map((content, at) => {
    const cell = content instanceof HTMLTableCellElement ? content : el("td", {}, content);
    cell.dataset.column = head[at].textContent;
    return cell;
  }));
  return el(`table.${classes}`, {}, el("thead", {}, el("tr", {}, head)), el("tbody", {}, rows.map(row)));
}

/** Makes the keyboard go on from an element that is no tab stop. */
function moveFocusTo(element, options) {
  if (element.tabIndex < 0) element.tabIndex = -1;
  element.focus(options);
}

/** Returns the first few things and a button for the rest, which hands the keyboard's focus to the first of those. */
function firstFew(things, limit, draw, wrap = block) {
  const drawn = (all) => wrap((all ? things : things.slice(0, limit)).map(draw));
  const parts = (list) => (list.tBodies?.[0] ?? list).children;
  const label = (all) => (all ? "Show fewer" : `Show all ${number(things.length)}`);
  const toggle = el("button.link.more", { ariaExpanded: "false" }, label(false));
  toggle.onclick = () => {
    const all = toggle.ariaExpanded === "false";
    const shownBefore = parts(toggle.previousSibling).length;
    toggle.previousSibling.replaceWith(drawn(all));
    Object.assign(toggle, { ariaExpanded: String(all), textContent: label(all) });
    if (all) moveFocusTo(parts(toggle.previousSibling)[shownBefore]);
    else toggle.scrollIntoView({ block: "nearest" });
  };
  return block([drawn(false), things.length > limit && toggle]);
}

const longTable = (classes, columns, things, limit, cellsOf) =>
  firstFew(things, limit, cellsOf, (rows) => table(classes, columns, rows));

/** Returns pairs of a key and the things that have it, the largest group first. */
function groupBy(things, keyOf) {
  const groups = new Map();
  for (const thing of things) {
    const key = keyOf(thing);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(thing);
  }
  return [...groups].sort((a, b) => b[1].length - a[1].length);
}

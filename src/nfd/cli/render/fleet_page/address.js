// Draws the page from its address, which holds the search, the choices and the open node. So a link, a reload and Back all work.

const SECTIONS = { nodes: nodeList, outliers, faults, baselines, holds, changes: recentChanges, kinds: machineTypes, software, labels: labelCoverage, zones: numaZones };
const [input, resourceMenu, orderMenu] = ["search", "resource", "order"].map((id) => document.getElementById(id));
const resources = [...new Set(nodes.flatMap((node) => node.zones.flatMap((zone) => Object.keys(zone.resources))))].sort();
let drawn = {};

function addressParameters() {
  const hash = location.hash.slice(1);
  return new URLSearchParams(Object.hasOwn(SECTIONS, hash) ? { section: hash } : hash);
}

function readAddress() {
  const parameters = addressParameters();
  const choice = (name, known, fallback) => (known.includes(parameters.get(name)) ? parameters.get(name) : fallback);
  return {
    q: parameters.get("q") ?? "",
    node: byName.get(parameters.get("node")),
    section: choice("section", Object.keys(SECTIONS), ""),
    resource: choice("resource", resources, resources.includes("cpu") ? "cpu" : resources[0] ?? ""),
    order: choice("order", ["least", "most"], "name"),
  };
}

function addressWith(changes) {
  const parameters = addressParameters();
  for (const [name, value] of Object.entries(changes)) value ? parameters.set(name, value) : parameters.delete(name);
  return `#${parameters}`;
}

function go(changes, { replace = false } = {}) {
  history[replace ? "replaceState" : "pushState"](null, "", addressWith(changes));
  draw();
}

function openDetails(node) {
  history.pushState({ isDetails: true }, "", addressWith({ node: node.name }));
  draw();
}

/** Takes the node out of the address. Details that a link has opened have no step to go back from. */
function leaveDetails() {
  if (dialog.open || !readAddress().node) return;
  if (history.state?.isDetails) history.back();
  else go({ node: "" }, { replace: true });
}

/** Adds a term to the search, in place of an earlier one for the same field. */
function narrow(field, value) {
  const others = splitTerms(input.value).filter((term) => !term.toLowerCase().startsWith(`${field}:`));
  const exact = value.replaceAll('"', "*");
  go({ q: [...others, `${field}:${/\s/.test(exact) ? `"${exact}"` : exact}`].join(" ") });
}

function draw() {
  const state = readAddress();
  const focused = document.activeElement?.id;
  if (input.value !== state.q) input.value = state.q;
  [resourceMenu.value, orderMenu.value] = [state.resource, state.order];
  for (const link of document.querySelectorAll("nav a")) link.href = addressWith({ section: link.dataset.section });

  const view = { ...state, ...search(state.q) };
  const show = (selector, content) => document.querySelector(selector).replaceChildren(...block(content).childNodes);
  const isNewSearch = state.q !== drawn.q;
  const isNewChoice = state.resource !== drawn.resource || state.order !== drawn.order;
  if (isNewSearch) show("#totals", totals(view));
  for (const [id, section] of Object.entries(SECTIONS)) {
    if (!isNewSearch && !(isNewChoice && id === "zones")) continue;
    document.getElementById(id).hidden = !view.shown.length && id !== "nodes";
    show(`#${id} > div`, view.shown.length ? section(view) : note("No node matches. A word must match whole; add * to match its start."));
  }
  if (!state.node) dialog.close();
  else if (state.node !== drawn.node) showDetails(state.node);
  drawn = state;
  if (focused && !state.node) document.getElementById(focused)?.focus({ preventScroll: true });
}

function goToSection() {
  const section = document.getElementById(readAddress().section);
  section?.scrollIntoView();
  if (section && !dialog.open) moveFocusTo(section.querySelector("h2"), { preventScroll: true });
}

let typing;
let isSameEdit = false; // One edit of the search is one step back, however many keys it takes.
input.oninput = () => {
  clearTimeout(typing);
  typing = setTimeout(() => {
    go({ q: input.value, section: "" }, { replace: isSameEdit });
    isSameEdit = document.activeElement === input;
    scrollTo(0, 0);
  }, 120);
};
input.onblur = input.onchange = () => (isSameEdit = false);
resourceMenu.onchange = () => go({ resource: resourceMenu.value });
orderMenu.onchange = () => go({ order: orderMenu.value });
document.querySelector("nav").addEventListener("click", (event) => event.target.hash === location.hash && goToSection());
window.onhashchange = () => {
  isSameEdit = false;
  const before = drawn;
  draw();
  if (drawn.node === before.node || drawn.section !== before.section) goToSection();
};
dialog.onclose = leaveDetails;
dialog.onclick = (event) => {
  if (event.target === dialog) dialog.close();
};

resourceMenu.append(...resources.map((name) => el("option", { value: name }, name)));
document.getElementById("zone-menus").hidden = !resources.length;
document.getElementById("origin").textContent = `${source} · ${made}`;
draw();
goToSection();

"use strict";
// Every name and value is someone else's text. It reaches the page through `el` alone, which makes text nodes.

const { origin: source, made, report } = JSON.parse(document.getElementById("data").textContent);
const PREFIX = "feature.node.kubernetes.io/";
const MOST_KIND_COLUMNS = 20;
const BUILD = { vendor: "Vendor", cpu: "CPU", numaZones: "NUMA zones", accelerators: "Accelerators", links: "Links", disks: "Disks" };

function el(tag, properties, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = Object.assign(document.createElement(name), properties);
  element.classList.add(...classes);
  for (const child of children.flat(2)) if (child || child === 0) element.append(child);
  return element;
}

const number = (value) => value.toLocaleString("en", { maximumFractionDigits: 1 });
const count = (n, word) => `${number(n)} ${word}${n === 1 ? "" : "s"}`;
const note = (text) => text && el("p.soft", {}, text);
const chips = (words) => el("div.chips", {}, words.map((word) => el("span.chip", {}, word)));
const heading = (title, aside) => el("h3", {}, el("span", {}, title), el("span.soft", {}, aside));
const folded = (title, words) => words.length > 0 && el("details", {}, el("summary", {}, title), chips(words));
const meter = (share) => el("span.meter", {}, share > 0 && el("i", { style: `width: ${100 * share}%` }));
const shaded = (share, title = "") => el("i", { style: `--share: ${Math.round(100 * share)}%`, title });
const facts = (pairs) =>
  el("dl", {}, pairs.filter(([, value]) => value).map(([name, value]) => [el("dt", {}, name), el("dd", {}, value)]));
const buildFacts = (build) => Object.entries(BUILD).map(([key, name]) => [name, build[key]]);
const nodeButton = (tag, node, title, ...children) =>
  el(`button.${tag}`, { title, ariaLabel: title, onclick: () => showDetails(node) }, ...children);

function groupBy(things, keysOf) {
  const groups = new Map();
  for (const thing of things) {
    for (const key of keysOf(thing)) groups.has(key) ? groups.get(key).push(thing) : groups.set(key, [thing]);
  }
  return [...groups].sort((a, b) => b[1].length - a[1].length);
}

/** The first few things, drawn, and a button that draws the rest. */
function firstFew(things, limit, draw, wrap) {
  const holder = el("div", {}, wrap(things.slice(0, limit).map(draw)));
  const showAll = () => holder.replaceChildren(wrap(things.map(draw)));
  if (things.length > limit) holder.append(el("button.link", { onclick: showAll }, `Show all ${number(things.length)}`));
  return holder;
}

// ---- The fleet, indexed

const labels = report.labels.map(([key, value]) => {
  const name = key.startsWith(PREFIX) ? key.slice(PREFIX.length) : key;
  return { name, value, words: `${key}=${value}`.toLowerCase() };
});
const nodes = new Map(report.nodes.map((node) => [node.name, { ...node, labels: node.labels.map((at) => labels[at]), outliers: [] }]));
const kinds = report.summary.kinds.map((kind) => ({ ...kind, nodes: kind.nodes.map((name) => nodes.get(name)) }));
for (const kind of kinds) for (const node of kind.nodes) node.kind = kind.name;
for (const outlier of report.outliers.flat()) nodes.get(outlier.node).outliers.push(outlier);
for (const node of nodes.values()) {
  const findings = node.outliers.map((each) => ["outlier", each.feature, each.differences.map(([about, found]) => [about, found])]);
  node.words = [node.name, node.kind, node.kernel, node.os, Object.values(node.build), findings].flat(4).join("\n").toLowerCase();
}

// ---- Sections. Each draws the nodes that the search leaves.

function totals(shown) {
  const known = [...shown].filter((node) => node.kind !== undefined);
  const distinct = (key) => new Set(known.map((node) => node[key])).size;
  const tile = (n, word, tag = "b", rest = "") =>
    el("div.card", {}, el(tag, {}, number(n)), el("span.soft", {}, word + (n === 1 ? "" : "s") + rest));
  const odd = known.filter((node) => node.outliers.length).length;
  return [
    tile(shown.size, "node", "b", shown.size < nodes.size ? ` of ${number(nodes.size)}` : ""),
    tile(distinct("kind"), "kind", "b", " of machine"),
    tile(distinct("kernel"), "kernel"),
    tile(distinct("os"), "operating system"),
    tile(odd, "outlier", odd ? "b.alert" : "b"),
  ];
}

function differenceCells({ feature, differences }) {
  const lines = (draw) => firstFew(differences, 4, draw, (drawn) => el("div", {}, drawn));
  const found = ([about, value, , , , details]) =>
    el("div", {}, `${about}: `, el("b.alert", {}, value || '""'), details && el("div.soft", {}, details));
  const usual = ([, , value, agreeing, compared]) =>
    el("div", {}, el("b", {}, value || '""'), el("span.soft", {}, ` on ${number(agreeing)} of ${number(compared)}`));
  return [el("td.mono", {}, feature), el("td", {}, lines(found)), el("td", {}, lines(usual))];
}

const table = (tag, head, rows) => el(`table.${tag}`, {}, el("tr", {}, head.map((each) => (each.tagName ? each : el("th", {}, each)))), rows);

function outliers(shown) {
  const groups = report.outliers.map((group) => group.filter((each) => shown.has(nodes.get(each.node)))).filter((group) => group.length);
  if (!groups.length) return el("div.card.soft", {}, "None of these nodes differs from its peers.");
  const link = ({ node }) => nodeButton("link", nodes.get(node), node, node);
  const row = (group) =>
    el("tr", {}, el("td", {}, firstFew(group, 4, link, (links) => el("div", {}, links))), el("td", {}, group[0].machine_type), differenceCells(group[0]));
  return el("div.card.wide", {}, firstFew(groups, 12, row, (rows) => table("findings", ["Nodes", "Kind", "Feature", "Found", "Peers"], rows)));
}

function machineKinds(shown) {
  const square = (node) => nodeButton(`square${node.outliers.length ? ".odd" : ""}${shown.has(node) ? "" : ".out"}`, node, node.name);
  const featureless = { name: "Without features", nodes: report.summary.withoutFeatures.map((name) => nodes.get(name)), usual: {} };
  const cards = [...kinds, featureless].map((kind) => {
    const found = kind.nodes.filter((node) => shown.has(node)).length;
    const size = (found < kind.nodes.length ? `${number(found)} of ` : "") + count(kind.nodes.length, "node");
    return found > 0 && el("div.card", {}, heading(kind.name, size), el("div.squares", {}, kind.nodes.map(square)), facts(buildFacts(kind.usual)));
  });
  return el("div.grid", {}, cards);
}

function software(shown) {
  const known = [...shown].filter((node) => node.kind !== undefined);
  const row = ([value, having]) =>
    [el("button.link", { onclick: () => search(value) }, value), meter(having.length / known.length), el("span", {}, number(having.length))];
  const shares = (title, key) =>
    el("div.card", {}, heading(title, "nodes"), firstFew(groupBy(known, (node) => [node[key]]), 8, row, (rows) => el("div.shares", {}, rows)));
  const { sharedCpuFlags, otherCpuFlags } = report.summary;
  const others = Object.entries(otherCpuFlags).map(([flag, having]) => `${flag} · ${number(having)}`);
  const flags = el("div.card", {}, heading("CPU flags that the whole fleet shares", number(sharedCpuFlags.length)),
    chips(sharedCpuFlags), folded(`${count(others.length, "flag")} that only some nodes have`, others));
  return el("div.stack", {}, el("div.pair", {}, shares("Kernels", "kernel"), shares("Operating systems", "os")), flags);
}

function labelCoverage(shown, words) {
  // A search for a label asks where it is missing too, so it narrows the rows and not the nodes.
  const sought = new Set(labels.filter((label) => words.length && words.every((word) => label.words.includes(word))));
  const among = sought.size ? new Set(nodes.values()) : shown;
  const pairs = [...among].flatMap((node) => node.labels.filter((label) => !sought.size || sought.has(label)).map((label) => ({ node, label })));
  const isCpuFlag = (row) => row.name.startsWith("cpu-cpuid."); // There are dozens, and they would bury the rest.
  const rows = groupBy(pairs, ({ label }) => [label.name])
    .map(([name, having]) => ({ name, having, values: groupBy(having, ({ label }) => [label.value]).map(([value]) => value) }))
    .sort((a, b) => isCpuFlag(a) - isCpuFlag(b) || b.having.length - a.having.length || (a.name < b.name ? -1 : 1));
  const isUniform = (row) => !sought.size && row.having.length === among.size && row.values.length === 1;
  const columns = kinds.map((kind) => [kind.name, kind.nodes.filter((node) => among.has(node)).length]).filter(([, size]) => size);

  function draw({ name, having, values }) {
    const byKind = new Map(groupBy(having, ({ node }) => [node.kind]));
    const cell = ([kind, size]) => {
      const n = byKind.get(kind)?.length ?? 0;
      const shade = n === size ? 1 : n && 0.15 + 0.55 * (n / size); // "All" and "all but one" must look different.
      return el("td.cell", {}, shaded(shade, `${kind}: ${number(n)} of ${number(size)}`));
    };
    const shownValues = values.slice(0, 20).join(", ");
    return el("tr", {}, el("td.mono", { title: name }, name), el("td.mono.soft", { title: shownValues }, shownValues),
      el("td", {}, number(having.length)), el("td", {}, meter(having.length / among.size)), columns.slice(0, MOST_KIND_COLUMNS).map(cell));
  }

  const head = () => ["Label", "Values", "Nodes", "", ...columns.slice(0, MOST_KIND_COLUMNS).map(([kind]) => el("th.kind", { title: kind }, el("span", {}, kind)))];
  const varying = rows.filter((row) => !isUniform(row));
  const uniform = rows.filter(isUniform).map(({ name, values }) => `${name}=${values[0]}`);
  return el("div.card.wide", {},
    note(report.notes.labels), !rows.length && note("These nodes have none of NFD's labels."),
    varying.length > 0 && firstFew(varying, 20, draw, (drawn) => table("heat", head(), drawn)),
    columns.length > MOST_KIND_COLUMNS && note(`The ${MOST_KIND_COLUMNS} largest kinds are shown. Search for another to see it.`),
    folded(`${count(uniform.length, "label")} that all these nodes have alike`, uniform));
}

const resources = [...new Set(report.nodes.flatMap((node) => node.zones.flatMap((zone) => Object.keys(zone.resources))))].sort();
let resource = resources.includes("cpu") ? "cpu" : resources[0];

function zoneUse(zone, name) {
  const [free, all] = Object.hasOwn(zone.resources, name) ? zone.resources[name] : [0, 0];
  const amount = (value) => (name === "memory" || name.startsWith("hugepages-") ? `${number(value / 2 ** 30)} GiB` : number(value));
  return { share: all ? 1 - free / all : 0, text: `${amount(free)} of ${amount(all)} free` };
}

function numaZones(shown) {
  const zoneCount = (node) => node.zones.length || Math.min(Number(node.build.numaZones) || 0, 64);
  function box(node) {
    const uses = node.zones.map((zone) => ({ name: zone.name, ...zoneUse(zone, resource) }));
    const title = [node.name, ...uses.map((use) => `${use.name}: ${use.text}`)].join("\n");
    return nodeButton("box", node, title, Array.from({ length: zoneCount(node) }, (_, at) => shaded(uses[at]?.share ?? 0)));
  }
  const groups = groupBy([...shown].filter((node) => zoneCount(node) > 0), (node) => [node.kind ?? "Without features"]);
  if (!groups.length) return el("div.card.soft", {}, "None of these nodes reports NUMA zones.");
  const cards = groups.map(([kind, members]) => {
    const reporting = members.filter((node) => node.zones.length);
    const layouts = groupBy(members.filter((node) => !node.zones.length), (node) => [zoneCount(node)]);
    const layout = ([zones, [first, ...rest]]) =>
      el("p.boxes", {}, box(first), el("span.soft", {}, `${count(zones, "zone")} on ${count(rest.length + 1, "node")}${resource ? ", use not known" : ""}`));
    return el("div.card", {}, heading(kind, count(members.length, "node")), el("div.boxes", {}, reporting.map(box)), layouts.map(layout));
  });
  const choose = (event) => { resource = event.target.value; draw(); };
  const options = resources.map((name) => el("option", { value: name, selected: name === resource }, name));
  const legend = resource && el("p", {}, "A column fills as pods take ", el("select", { onchange: choose, ariaLabel: "Resource" }, options));
  return [note(report.notes.zones), legend, el("div.grid", {}, cards)];
}

function showDetails(node) {
  const dialog = document.getElementById("details");
  const zoneRows = node.zones.flatMap((zone) => Object.keys(zone.resources).map((name) => {
    const { share, text } = zoneUse(zone, name);
    return [el("span", {}, `${zone.name} ${name}`), meter(share), el("span", {}, text)];
  }));
  const part = (title, things, content) => things.length > 0 && [el("h4", {}, title), content];
  const software = node.kind === undefined ? [["Features", "none"]] : [["Kind", node.kind], ["Kernel", node.kernel], ["OS", node.os]];
  dialog.replaceChildren(el("div", {},
    heading(node.name, el("button.link", { onclick: () => dialog.close() }, "Close")),
    facts([...software, ...buildFacts(node.build)]),
    part("Differs from its peers", node.outliers, table("findings", ["Feature", "Found", "Peers"], node.outliers.map((each) => el("tr", {}, differenceCells(each))))),
    part("NUMA zones", zoneRows, el("div.shares", {}, zoneRows)),
    part("Labels", node.labels, chips(node.labels.map(({ name, value }) => `${name}=${value}`)))));
  dialog.onclick = (event) => event.target === dialog && dialog.close();
  dialog.showModal();
}

// ---- Search. It is kept in the address, so that a link can carry it.

const input = document.getElementById("search");

function draw() {
  const words = input.value.toLowerCase().split(/\s+/).filter(Boolean);
  const tests = words.map((word) => {
    const having = new Set(labels.filter((label) => label.words.includes(word)));
    return (node) => node.words.includes(word) || node.labels.some((label) => having.has(label));
  });
  const shown = new Set([...nodes.values()].filter((node) => tests.every((test) => test(node))));
  document.getElementById("totals").replaceChildren(...totals(shown));
  for (const [id, section] of Object.entries({ outliers, kinds: machineKinds, software, labels: labelCoverage, zones: numaZones })) {
    const content = shown.size ? section(shown, words) : note("No node matches.");
    document.querySelector(`#${id} > div`).replaceWith(el("div", {}, content));
  }
}

function search(text) {
  input.value = text;
  history.replaceState(null, "", `#${new URLSearchParams({ q: text })}`);
  draw();
}

let typing;
input.oninput = () => {
  clearTimeout(typing);
  typing = setTimeout(() => search(input.value), 120);
};
document.getElementById("origin").textContent = `${source} · ${made}`;
input.value = new URLSearchParams(location.hash.slice(1)).get("q") ?? "";
draw();

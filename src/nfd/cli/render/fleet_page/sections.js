// The sections of the page. Each draws the nodes that the search leaves.

const HARDWARE = { vendor: "Vendor", cpu: "CPU", numaZones: "NUMA zones", accelerators: "Accelerators", links: "Links", disks: "Disks" };
const MAX_TYPE_COLUMNS = 12;
const dialog = document.getElementById("details");

const nodeLink = (node) => el("button.link.node", { onclick: () => openDetails(node) }, node.name);
const nodeLinks = (some) => firstFew(some, 4, nodeLink);
const needsAttention = (node) => node.outliers.length > 0 || node.deviations.length > 0 || node.faults.length > 0;
const withFeatures = (some) => some.filter((node) => node.hasFeatures);

/** Returns a small picture of a node. The keyboard reaches nodes through the tables, so it is no tab stop. */
const nodePicture = (classes, node, title, ...children) =>
  el(`button.${classes}`, { title, ariaLabel: title, tabIndex: -1, onclick: () => openDetails(node) }, ...children);

/** Returns the entries that are about one of the nodes. */
function about(shown, entries) {
  const names = new Set(shown.map((node) => node.name));
  return entries.filter((each) => names.has(each.node));
}

function totals({ shown }) {
  const known = withFeatures(shown);
  const distinct = (key) => new Set(known.map((node) => node[key])).size;
  const tile = (n, noun, rest = "", isAlert = false) =>
    card(el(isAlert && n ? "b.alert" : "b", {}, number(n)), el("span.soft", {}, noun + (n === 1 ? "" : "s") + rest));
  return [
    tile(shown.length, "node", shown.length < nodes.length ? ` of ${number(nodes.length)}` : ""),
    tile(distinct("type"), "machine type"),
    tile(distinct("kernel"), "kernel"),
    tile(distinct("os"), "operating system"),
    tile(shown.filter((node) => node.outliers.length).length, "outlier", "", true),
    known.length < shown.length && tile(shown.length - known.length, "node", " without features", true),
  ];
}

function nodeList({ shown }) {
  const state = (node) => el(needsAttention(node) || !node.hasFeatures ? "span.alert" : "span.soft", {}, node.states.join(", "));
  const cells = (node) => [nodeLink(node), node.type, node.hardware.accelerators, node.kernel, node.os, state(node)];
  const names = el("textarea.mono", { readOnly: true, rows: 6, ariaLabel: "Names", value: shown.map((node) => node.name).join("\n") });
  names.onfocus = () => names.select();
  return card(
    longTable("rows", ["Node", "Machine type", "Accelerators", "Kernel", "OS", "State"], shown, 10, cells),
    el("details", {}, el("summary", {}, `${count(shown.length, "name")}, to copy`), names),
  );
}

function differenceCells({ feature, differences }) {
  const found = ([subject, value, , , , details]) =>
    block([`${subject}: `, el("b.alert", {}, value || '""'), details && el("div.soft", {}, details)]);
  const usual = ([, , value, agreeing, compared]) =>
    block([el("b", {}, value || '""'), el("span.soft", {}, ` on ${number(agreeing)} of ${number(compared)}`)]);
  return [el("span.mono", {}, feature), firstFew(differences, 4, found), firstFew(differences, 4, usual)];
}

function outliers({ shown }) {
  const visible = new Set(about(shown, report.outliers.flat()));
  const groups = report.outliers.map((group) => group.filter((each) => visible.has(each))).filter((group) => group.length);
  const cells = (group) => [nodeLinks(group.map((each) => byName.get(each.node))), byName.get(group[0].node).type, ...differenceCells(group[0])];
  const compared = shown.filter((node) => node.isCompared).length;
  const skipped = (cause, some) => some.length > 0 && block([note(`Not compared, ${cause}:`), nodeLinks(some)]);
  return card(
    groups.length > 0 && longTable("rows", ["Nodes", "Machine type", "Feature", "Found", "Peers"], groups, 12, cells),
    !groups.length && compared > 0 && note(`No outliers among the ${count(compared, "node")} with peers.`),
    skipped("for lack of peers", withFeatures(shown).filter((node) => !node.isCompared)),
    skipped("for lack of features", shown.filter((node) => !node.hasFeatures)),
  );
}

function faults({ shown }) {
  const rows = shown.flatMap((node) => node.faults.map((fault) => ({ node, fault })));
  const cells = ({ node, fault }) => [nodeLink(node), node.type, el("span.alert", {}, fault)];
  return rows.length ? card(longTable("rows", ["Node", "Machine type", "Fault"], rows, 8, cells)) : note("None of these nodes reports a fault.");
}

function baselines({ shown }) {
  const cards = groupBy(about(shown, report.baselines), (each) => each.baseline).map(([name, results]) => {
    const open = groupBy(results.filter((each) => each.status !== "True"), (each) => each.messages.join("\n"));
    const cells = ([, alike]) => [
      nodeLinks(alike.map((each) => byName.get(each.node))),
      alike[0].status === "False" ? el("span.alert", {}, "deviates") : "not checked",
      alike[0].messages.map(block),
    ];
    const met = results.filter((each) => each.status === "True").length;
    return card(heading(name, `met by ${number(met)} of ${count(results.length, "node")}`),
      open.length > 0 && longTable("rows", ["Nodes", "Result", "Why"], open, 8, cells));
  });
  const empty = !cards.length && !report.notes.baselines && note("No baseline selects these nodes.");
  return [note(report.notes.baselines), empty, el("div.stack", {}, cards)];
}

/** Shows the keys that are held for one reason on the same nodes as one row. */
function holds({ shown }) {
  const held = groupBy(shown.flatMap((node) => node.holds.map((hold) => ({ hold, node }))), ({ hold }) => hold)
    .map(([hold, pairs]) => ({ ...hold, members: pairs.map(({ node }) => node) }));
  const rows = groupBy(held, ({ reason, members }) => [reason, ...members.map((node) => node.name)].join(" "));
  const cells = ([, alike]) => [heldKeys(alike), `${alike[0].reason}: ${alike[0].why}`, nodeLinks(alike[0].members)];
  const empty = !report.notes.holds && note("Nothing is held on these nodes.");
  return [note(report.notes.holds), rows.length ? card(longTable("rows", ["Keys", "Reason", "Nodes"], rows, 8, cells)) : empty];
}

const heldKeys = (some) => firstFew(some, 3, (hold) => el("div.mono", {}, hold.key));

function recentChanges({ shown }) {
  const changes = about(shown, report.changes);
  const cells = ({ time, node, text }) => [time, nodeLink(byName.get(node)), text];
  const unknown = shown.filter((node) => node.isHistoryUnknown);
  const whose = unknown.length ? "the other" : "these";
  return [
    unknown.length > 0 && block([note(`The history of ${count(unknown.length, "node")} is unknown, since it cannot be read:`), nodeLinks(unknown)]),
    changes.length > 0 && card(longTable("rows", ["Time (UTC)", "Node", "Change"], changes, 8, cells)),
    !changes.length && unknown.length < shown.length && note(`The workers of ${whose} nodes have recorded no change in that time.`),
  ];
}

function machineTypes({ shown }) {
  const square = (node) => nodePicture(`square${needsAttention(node) ? ".odd" : node.hasFeatures ? "" : ".unknown"}`, node, node.name);
  function part(members, key) {
    const values = groupBy(members, (node) => node.hardware[key]);
    if (values.length === 1) return values[0][0];
    return firstFew(values, 3, ([value, having]) => block([value || "none", el("span.soft", {}, ` on ${count(having.length, "node")}`)]));
  }
  const sizes = new Map(groupBy(nodes, (node) => node.type).map(([type, members]) => [type, members.length]));
  return el("div.grid", {}, groupBy(shown, (node) => node.type).map(([type, members]) => card(
    heading(type, (members.length < sizes.get(type) ? `${number(members.length)} of ` : "") + count(sizes.get(type), "node")),
    el("div.squares", {}, members.map(square)),
    facts(Object.entries(HARDWARE).map(([key, name]) => [name, part(members, key)])),
  )));
}

function software({ shown }) {
  const known = withFeatures(shown);
  function shares(title, field) {
    const row = ([value, having]) => [
      el("button.link", { id: `${field}:${value}`, onclick: () => narrow(field, value) }, value),
      meter(having.length / known.length),
      el("span", {}, number(having.length)),
    ];
    return card(heading(title, "nodes"), firstFew(groupBy(known.filter((node) => node[field]), (node) => node[field]), 8, row, (rows) => el("div.shares", {}, rows)));
  }
  const reporting = known.filter((node) => node.flags.length);
  const flags = groupBy(reporting.flatMap((node) => node.flags), (flag) => flag);
  const shared = flags.filter(([, having]) => having.length === reporting.length).map(([flag]) => flag);
  const others = flags.slice(shared.length).map(([flag, having]) => `${flag} · ${number(having.length)}`);
  return el("div.stack", {},
    el("div.pair", {}, shares("Kernels", "kernel"), shares("Operating systems", "os")),
    known.some((node) => node.switch) && shares("Switches", "switch"),
    card(heading("CPU flags that these nodes share", number(shared.length)), chips(shared),
      folded(`${count(others.length, "flag")} that only some have`, others)));
}

function labelCoverage({ shown, soughtLabels }) {
  // A search for a label's key also asks where it is missing, so it narrows the rows and not the nodes.
  const isAboutLabels = shown.length > 0 && shown.every((node) => node.labels.some((label) => soughtLabels.has(label)));
  const among = isAboutLabels ? nodes : shown;
  const pairs = among.flatMap((node) => node.labels.filter((label) => !isAboutLabels || soughtLabels.has(label)).map((label) => ({ node, label })));
  const isCpuFlag = (row) => row.name.startsWith("cpu-cpuid."); // There are dozens, and they would bury the rest.
  const rows = groupBy(pairs, ({ label }) => label.name)
    .map(([name, having]) => ({ name, having, values: groupBy(having, ({ label }) => label.value).map(([value]) => value) }))
    .sort((a, b) => isCpuFlag(a) - isCpuFlag(b) || b.having.length - a.having.length || (a.name < b.name ? -1 : 1));
  const isUniform = (row) => !isAboutLabels && row.having.length === among.length && row.values.length === 1;
  const types = groupBy(among, (node) => node.type);
  const columns = types.length <= MAX_TYPE_COLUMNS ? types : [];

  function cells({ name, having, values }) {
    const byType = new Map(groupBy(having, ({ node }) => node.type));
    const countOf = (type) => byType.get(type)?.length ?? 0;
    const lacking = types.filter(([type, members]) => countOf(type) < members.length);
    const lack = ([type, members]) => block([type, el("span.soft", {}, ` ${number(members.length - countOf(type))} of ${number(members.length)}`)]);
    function shade([type, members]) {
      const share = countOf(type) / members.length;
      const strength = share === 1 || share === 0 ? share : 0.15 + 0.55 * share; // "All" and "all but one" must look different.
      return el("td.cell", {}, shaded(strength, `${type}: ${number(countOf(type))} of ${number(members.length)}`));
    }
    const shownValues = values.slice(0, 4).join(", ") + (values.length > 4 ? ` and ${number(values.length - 4)} more` : "");
    return [el("span.mono", {}, name), el("span.mono.soft", {}, shownValues), number(having.length), firstFew(lacking, 3, lack), ...columns.map(shade)];
  }

  const head = ["Label", "Values", "Nodes", "Missing from", ...columns.map(([type]) => el("th.type", { title: type }, el("span", {}, type)))];
  const varying = rows.filter((row) => !isUniform(row));
  const uniform = rows.filter(isUniform).map(({ name, values }) => `${name}=${values[0]}`);
  return card(
    note(report.notes.labels), !rows.length && note("These nodes have none of NFD's labels."),
    varying.length > 0 && longTable("rows.heat", head, varying, 15, cells),
    folded(`${count(uniform.length, "label")} that all these nodes have alike`, uniform),
  );
}

/** Returns how full a zone is. `share` is null if the zone has none of the resource. */
function zoneUse(zone, resource) {
  const [free, all] = Object.hasOwn(zone.resources, resource) ? zone.resources[resource] : [0, 0];
  const amount = (value) => (resource === "memory" || resource.startsWith("hugepages-") ? `${number(value / 2 ** 30)} GiB` : number(value));
  return { name: zone.name, free, share: all ? 1 - free / all : null, text: all ? `${amount(free)} of ${amount(all)} free` : "none" };
}

const zoneRow = (label, { share, text }) => [el("span", {}, label), share === null ? el("span.meter.none") : meter(share), el("span", {}, text)];

function numaZones({ shown, resource, order }) {
  const entries = shown.filter((node) => node.zones.length).map((node) => {
    const uses = node.zones.map((zone) => zoneUse(zone, resource));
    return { node, uses, hasAny: uses.some((use) => use.share !== null), room: Math.max(...uses.map((use) => use.free)) };
  });
  if (order !== "name") entries.sort((a, b) => b.hasAny - a.hasAny || (order === "least" ? a.room - b.room : b.room - a.room));
  const box = ({ node, uses }) => nodePicture("box", node, [node.name, ...uses.map((use) => `${use.name}: ${use.text}`)].join("\n"),
    uses.map((use) => (use.share === null ? el("i.none") : shaded(use.share))));
  const cells = ({ node, uses }) => [nodeLink(node), node.type, el("div.shares", {}, uses.map((use) => zoneRow(use.name, use)))];
  const unknown = groupBy(shown.filter((node) => !node.zones.length && node.hardware.numaZones), (node) => `${node.type}, with ${node.hardware.numaZones}`);
  return [
    note(report.notes.zones),
    entries.length > 0 && card(el("div.boxes", {}, entries.map(box)), longTable("rows", ["Node", "Machine type", "Zones"], entries, 8, cells)),
    unknown.map(([layout, members]) => note(`${layout} NUMA ${layout.endsWith(" 1") ? "zone" : "zones"}: use is not known on ${count(members.length, "node")}.`)),
    !entries.length && !unknown.length && note("None of these nodes reports NUMA zones."),
  ];
}

function showDetails(node) {
  const part = (title, things, wrap) => things.length > 0 && [el("h4", {}, title), wrap(things)];
  const lines = (texts) => texts.map(block);
  const spelt = (some) => some.map(({ name, value }) => `${name}=${value}`);
  const zoneRows = node.zones.flatMap((zone) => Object.keys(zone.resources).map((name) => zoneRow(`${zone.name} ${name}`, zoneUse(zone, name))));
  dialog.replaceChildren(block([
    heading(node.name, el("button.link", { onclick: () => dialog.close() }, "Close")),
    facts([["Machine type", node.type], ["State", node.states.join(", ")], ["Kernel", node.kernel], ["OS", node.os], ["Switch", node.switch],
      ...Object.entries(HARDWARE).map(([key, name]) => [name, node.hardware[key]])]),
    part("Differs from its peers", node.outliers.map(differenceCells), (rows) => table("rows", ["Feature", "Found", "Peers"], rows)),
    part("Faults", node.faults, lines),
    part("Deviates from a baseline", node.deviations.flatMap((each) => each.messages.map((message) => `${each.baseline}: ${message}`)), lines),
    part("Held", groupBy(node.holds, (hold) => hold.why), (groups) => groups.map(([why, alike]) => [note(why), heldKeys(alike)])),
    part("Recent changes", node.isHistoryUnknown ? ["Its history is unknown."] : node.changes.map((each) => `${each.time} ${each.text}`), lines),
    part("NUMA zones", zoneRows, (rows) => el("div.shares", {}, rows)),
    part("NFD's labels", spelt(node.labels), chips),
    part("Other labels", spelt(node.otherLabels), chips),
  ]));
  if (!dialog.open) dialog.showModal();
}

// Indexes the embedded report, and finds the nodes that a search matches.

const { origin: source, made, report } = JSON.parse(document.getElementById("data").textContent);
const PREFIX = "feature.node.kubernetes.io/";
const NO_FEATURES = "Without features";

const labels = report.labels.map(([key, value]) => ({ key, value, name: key.startsWith(PREFIX) ? key.slice(PREFIX.length) : key }));
const nodes = report.nodes.map((node) => ({
  ...node,
  type: node.hasFeatures ? node.type : NO_FEATURES,
  labels: node.labels.map((at) => labels[at]),
  otherLabels: node.otherLabels.map((at) => labels[at]),
  flags: report.flagSets[node.flags],
  outliers: [], deviations: [], holds: [], changes: [],
}));
const inNaturalOrder = new Intl.Collator("en", { numeric: true }).compare;
nodes.sort((a, b) => inNaturalOrder(a.name, b.name));
const byName = new Map(nodes.map((node) => [node.name, node]));
for (const each of report.outliers.flat()) byName.get(each.node).outliers.push(each);
for (const each of report.baselines) if (each.status === "False") byName.get(each.node).deviations.push(each);
for (const each of report.holds) for (const name of each.nodes) byName.get(name).holds.push(each);
for (const each of report.changes) byName.get(each.node).changes.push(each);

for (const node of nodes) {
  const states = {
    outlier: node.outliers.length,
    faulty: node.faults.length,
    deviating: node.deviations.length,
    held: node.holds.length,
    changed: node.changes.length,
    "no features": !node.hasFeatures,
    "not compared": node.hasFeatures && !node.isCompared,
  };
  node.states = Object.keys(states).filter((state) => states[state]);
  const findings = node.outliers.map((each) => [each.feature, each.differences.map(([subject]) => subject)]);
  node.parts = [Object.values(node.hardware), node.devices].flat().join("\n");
  node.text = [node.name, node.type, node.kernel, node.os, node.bios, node.switch, node.faults, node.parts, node.states, findings].flat(3).join("\n");
}

const FIELDS = new Map([
  ["name", (node) => [node.name]],
  ["type", (node) => [node.type]],
  ["kernel", (node) => [node.kernel]],
  ["os", (node) => [node.os]],
  ["switch", (node) => [node.switch]],
  ["flag", (node) => node.flags],
  ["is", (node) => node.states],
]);

/** Returns a test of whole texts, or with `asWord` of parts that no letter or digit adjoins. A "*" is any text. */
function matcher(pattern, asWord = false) {
  const parts = pattern.toLowerCase().split("*");
  const isEdge = (character) => character === undefined || (asWord && !/[\p{L}\p{N}]/u.test(character));
  const find = (text, part, from, accepts) => {
    let at = text.indexOf(part, from);
    while (at >= 0 && !accepts(at)) at = at < text.length ? text.indexOf(part, at + 1) : -1;
    return at;
  };
  // The earliest place of each part is the best, so no pattern needs backtracking.
  function matchesLine(line) {
    let from = 0;
    return parts.every((part, index) => {
      const fits = (at) => (index > 0 || isEdge(line[at - 1])) && (index < parts.length - 1 || isEdge(line[at + part.length]));
      const at = find(line, part, from, fits);
      from = at + part.length;
      return at >= 0;
    });
  }
  return (text) => text.toLowerCase().split("\n").some(matchesLine);
}

/** Returns a test of nodes for having one of the labels. */
function labelledWith(isSought) {
  const sought = new Set(labels.filter(isSought));
  return (node) => node.labels.some((label) => sought.has(label)) || node.otherLabels.some((label) => sought.has(label));
}

const saysNo = (label) => /^(false|none|no|off|absent|disabled|0)$/i.test(label.value);
const hasKey = (matches) => (label) => matches(label.key) || matches(label.key.slice(label.key.indexOf("/") + 1));

/** Returns a term's test of nodes, and a test for the labels whose keys it names. */
function parseTerm(term) {
  const [, written = "", rest] = term.match(/^(\w+):(.*)$/s) ?? [];
  const field = written.toLowerCase();
  if (FIELDS.has(field)) {
    const matches = matcher(rest);
    return { test: (node) => FIELDS.get(field)(node).some(matches) };
  }
  const [, key, operator, value] = term.match(/^([^=]+?)(!=|==|=)(.*)$/s) ?? [];
  if (key) {
    const namesKey = hasKey(matcher(key));
    const isValue = matcher(value);
    const test = labelledWith((label) => namesKey(label) && isValue(label.value));
    return operator === "!=" ? { test: (node) => !test(node) } : { test, namesKey };
  }
  const word = field === "has" ? rest : term;
  const isWhole = matcher(word);
  const hasWord = matcher(word, true);
  const flagSets = new Set(report.flagSets.filter((flags) => flags.some(isWhole)));
  if (field === "has") {
    const isLabelled = labelledWith((label) => hasKey(isWhole)(label) && !saysNo(label));
    return { test: (node) => hasWord(node.parts) || flagSets.has(node.flags) || isLabelled(node) };
  }
  const namesKey = (label) => isWhole(label.key) || hasWord(label.name);
  const isLabelled = labelledWith((label) => hasWord(label.value) || (namesKey(label) && (!saysNo(label) || word.includes("/"))));
  return { test: (node) => isLabelled(node) || flagSets.has(node.flags) || hasWord(node.text), namesKey };
}

/** Splits a search at the spaces that are not in quotes. */
const splitTerms = (query) => query.match(/(?:"[^"]*"?|[^\s"])+/g) ?? [];

/** Returns the nodes that a term names, which may be a list with commas, or none if it is anything else. */
function namedNodes(term) {
  const named = term.split(",").filter(Boolean).map((name) => byName.get(name) ?? byName.get(name.toLowerCase()));
  return named.every(Boolean) ? named : [];
}

/** Returns the nodes that match all terms. The names of nodes are alternatives, since no node has two. */
function search(query) {
  const named = new Set();
  const terms = [];
  for (const written of splitTerms(query)) {
    const isNegated = written.length > 1 && written.startsWith("-");
    const term = written.slice(isNegated ? 1 : 0).replaceAll('"', "");
    const some = namedNodes(term);
    if (!some.length) terms.push({ isNegated, ...parseTerm(term) });
    else if (isNegated) terms.push({ isNegated, test: (node) => some.includes(node) });
    else for (const node of some) named.add(node);
  }
  const candidates = named.size ? nodes.filter((node) => named.has(node)) : nodes;
  const shown = candidates.filter((node) => terms.every(({ test, isNegated }) => test(node) !== isNegated));
  const namesKey = terms.length === 1 && !named.size && !terms[0].isNegated && terms[0].namesKey;
  return { shown, soughtLabels: new Set(namesKey ? labels.filter(namesKey) : []) };
}

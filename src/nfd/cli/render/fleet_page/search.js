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
    deviating: node.deviations.length,
    held: node.holds.length,
    changed: node.changes.length,
    "no features": !node.hasFeatures,
    "not compared": node.hasFeatures && !node.isCompared,
  };
  node.states = Object.keys(states).filter((state) => states[state]);
  const findings = node.outliers.map((each) => [each.feature, each.differences.map(([subject]) => subject)]);
  node.text = [node.name, node.type, node.kernel, node.os, Object.values(node.hardware), node.devices, node.states, findings].flat(3).join("\n");
}

const FIELDS = new Map([
  ["name", (node) => [node.name]],
  ["type", (node) => [node.type]],
  ["kernel", (node) => [node.kernel]],
  ["os", (node) => [node.os]],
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

/** Returns a term's test of nodes, and the labels that it names. */
function parseTerm(term) {
  const [, field, rest] = term.match(/^(\w+):(.*)$/s) ?? [];
  if (FIELDS.has(field)) {
    const matches = matcher(rest);
    return { test: (node) => FIELDS.get(field)(node).some(matches), labels: new Set() };
  }
  const named = nodes.find((node) => node.name.toLowerCase() === term.toLowerCase());
  if (named) return { test: (node) => node === named, labels: new Set() };

  const [, key, value] = term.match(/^([^=]+)=(.*)$/s) ?? [];
  const [isKey, isValue, isWhole, hasWord] = [matcher(key ?? ""), matcher(value ?? ""), matcher(term), matcher(term, true)];
  const isSought = key
    ? (label) => [label.key, label.key.slice(label.key.indexOf("/") + 1)].some(isKey) && isValue(label.value)
    : (label) => isWhole(label.key) || isWhole(label.name) || hasWord(label.value) || (label.value !== "false" && hasWord(label.name));
  const sought = new Set(labels.filter(isSought));
  const flagSets = new Set(report.flagSets.filter((flags) => flags.some(isWhole)));
  const hasLabel = (node) => node.labels.some((each) => sought.has(each)) || node.otherLabels.some((each) => sought.has(each));
  return { test: (node) => hasLabel(node) || flagSets.has(node.flags) || (!key && hasWord(node.text)), labels: sought };
}

/** Splits a search at the spaces that are not in quotes. */
const splitTerms = (query) => query.match(/(?:"[^"]*"?|[^\s"])+/g) ?? [];

function search(query) {
  const terms = splitTerms(query).map((written) => {
    const isNegated = written.length > 1 && written.startsWith("-");
    return { isNegated, ...parseTerm(written.slice(isNegated ? 1 : 0).replaceAll('"', "")) };
  });
  const shown = nodes.filter((node) => terms.every(({ test, isNegated }) => test(node) !== isNegated));
  const isOneLabel = terms.length === 1 && !terms[0].isNegated;
  return { shown, soughtLabels: isOneLabel ? terms[0].labels : new Set() };
}

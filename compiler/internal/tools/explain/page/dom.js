const { report, details } = JSON.parse(document.getElementById("data").textContent);

// Makes an element from "tag.class". Strings become text nodes, and objects attributes, so no name is ever parsed.
function make(element, classes, contents) {
  element.classList.add(...classes.filter(Boolean));
  for (const part of contents.flat(Infinity)) {
    if (part === undefined || part === null || part === false) continue;
    if (part instanceof Node || typeof part !== "object") element.append(part);
    else
      for (const [key, value] of Object.entries(part)) {
        if (typeof value === "function") element[key] = value;
        else element.setAttribute(key, value);
      }
  }
  return element;
}

function html(selector, ...contents) {
  const [tag, ...classes] = selector.split(".");
  return make(document.createElement(tag), classes, contents);
}

function svg(selector, ...contents) {
  const [tag, ...classes] = selector.split(".");
  return make(document.createElementNS("http://www.w3.org/2000/svg", tag), classes, contents);
}

// Takes any number of children, which replaceChildren does not.
function refill(element, ...contents) {
  element.replaceChildren();
  return make(element, [], contents);
}

// Headings that start with a space are over numbers.
function table(headings, rows) {
  return html(
    "table",
    html(
      "thead",
      html(
        "tr",
        headings.map(h => html(h.startsWith(" ") ? "th.number" : "th", h.trim())),
      ),
    ),
    html("tbody", rows),
  );
}

const visible = name => name.replace(/[\0-\x1f]/g, c => String.fromCharCode(0x2400 + c.charCodeAt(0)));

const wrappable = name =>
  visible(name)
    .split(/(?=[/])/)
    .map(part => [html("wbr"), part]);

// A long name loses its start, since names differ at the end.
const nameOf = name => html("span.name", { title: name }, html("bdi", { dir: "ltr" }, visible(name)));
const namesOf = nodes =>
  html(
    "span.names",
    nameOf(nodes[0] ?? ""),
    nodes.length > 1 && html("span.more", { title: nodes.join("\n") }, `+${nodes.length - 1}`),
  );

const sum = (items, value) => items.reduce((total, item) => total + value(item), 0);
const most = (items, value) => items.reduce((largest, item) => Math.max(largest, value(item)), 0);
const count = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
const percent = share => `${(100 * share || 0).toFixed(1)}%`;
const figure = value =>
  value.toLocaleString(
    "en",
    Number.isInteger(value) || Math.abs(value) >= 1000 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 },
  );
const duration = ms =>
  ms >= 1000
    ? `${(ms / 1000).toFixed(2)} s`
    : ms >= 1
      ? `${ms.toFixed(ms < 100 ? 2 : 0)} ms`
      : `${(ms * 1000).toFixed(ms < 0.01 ? 1 : 0)} µs`;
const bytes = n =>
  n >= 2 ** 20
    ? `${(n / 2 ** 20).toFixed(1)} MiB`
    : n >= 2 ** 10
      ? `${(n / 2 ** 10).toFixed(1)} KiB`
      : `${Math.round(n)} B`;
const bar = (share, family = "") => html("div.bar", html(`div.${family}`, { style: `width: ${percent(share)}` }));

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}

const keyOfNodes = item => JSON.stringify(item.nodes ?? []);
const timeOf = calls => sum(calls, call => call.ms);
const runTime = timeOf(report.calls);
const shareOfRun = ms => `${duration(ms)}, ${percent(ms / runTime)} of a run`;
const callsByNodes = groupBy(report.calls, keyOfNodes);

// A call's summary has the call's own shape, which may be that of one band.
const wholeByNodes = new Map(details.after.filter(box => box.in_parts).map(box => [keyOfNodes(box), box.type]));
function summaryOf(call) {
  const whole = wholeByNodes.get(keyOfNodes(call));
  return whole ? `${whole} in parts, such as ${call.summary}` : call.summary;
}

const families = {
  product: "conv, matmul",
  attention: "attention",
  reduction: "pool, reduce",
  elementwise: "elementwise",
  movement: "move",
};

function familyOfOps(ops = []) {
  const has = (...names) => names.some(name => ops.includes(name));
  if (has("Attention")) return "attention";
  if (has("Conv", "MatMul")) return "product";
  if (has("Pool", "Reduce", "Softmax", "Normalize", "Scan")) return "reduction";
  return ops.some(op => op !== "copy" && /^[a-z]/.test(op)) ? "elementwise" : "movement";
}

const familyByNodes = new Map(
  details.after.filter(box => !box.port).map(box => [keyOfNodes(box), familyOfOps(box.ops)]),
);
const familyByNode = new Map(
  details.after.flatMap(box => (box.nodes ?? []).map(node => [node, familyOfOps(box.ops)])).reverse(),
);
const familyOf = item => familyByNodes.get(keyOfNodes(item)) ?? familyByNode.get(item.nodes?.[0]) ?? "movement";
const legend = () =>
  html(
    "span.legend",
    Object.entries(families).map(([family, meaning]) => html(`span.${family}`, meaning)),
  );
const toolbar = (...contents) => html("div.toolbar", contents);
const checkbox = (label, onchange) =>
  html("label", html("input", { type: "checkbox", onchange: event => onchange(event.target.checked) }), label);

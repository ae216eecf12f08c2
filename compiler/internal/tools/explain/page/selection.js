// What is shown lives in the address, so Back works and a link reopens the selected item.
const state = { view: "", node: null, stage: null, decision: null, kernel: null, kind: null, departures: null };
const nothingSelected = { node: null, decision: null, kernel: null };
const views = [];
const nodesOfElement = new WeakMap();

const isSelected = nodes => state.node !== null && Boolean(nodes?.includes(state.node));
const nodeAmong = nodes => (isSelected(nodes) ? state.node : (nodes[0] ?? null));

// Makes an element light up with any of these nodes.
function lightWith(nodes, element) {
  nodesOfElement.set(element, nodes);
  element.classList.add("follows");
  return element;
}

// Also makes it select one of them when it is chosen.
function follow(nodes, element) {
  return nodes?.length ? choosable(lightWith(nodes, element), () => go({ node: nodeAmong(nodes) })) : element;
}

function highlight(root) {
  for (const element of root.querySelectorAll(".follows")) {
    element.classList.toggle("selected", !element.hidden && isSelected(nodesOfElement.get(element)));
  }
  placeTabStops(root);
}

// Scrolls to the first of the elements, unless one is in sight.
function reveal(elements) {
  const isInSight = element => {
    const box = element.getBoundingClientRect(),
      frame = element.closest(".scroll").getBoundingClientRect();
    return box.bottom > frame.top + 32 && box.top < frame.bottom - 8;
  };
  const shown = [...elements].filter(element => element.closest(".scroll") && element.getClientRects().length);
  if (shown.length === 0 || shown.some(isInSight)) return;
  // scrollIntoView would move a narrow page too, and take the tabs out of sight.
  const frame = shown[0].closest(".scroll");
  frame.scrollTop += shown[0].getBoundingClientRect().top - frame.getBoundingClientRect().top - frame.clientHeight / 3;
}

function addressOf(change) {
  return "#" + new URLSearchParams(Object.entries({ ...state, ...change }).filter(([, value]) => value !== null));
}

function go(change) {
  location.hash = addressOf(change);
  show();
}

const link = (change, ...contents) => html("a.link", { href: addressOf(change) }, contents);
const nodeButton = node => html("button.chip", { onclick: () => go({ node }) }, nameOf(node));

// A list beside the details of one of its items: the one whose id is in the address under field, or else the first
// that has the selected node. An item that is not shown is never open.
function browser({ field, items, headings, cellsOf, detailsOf, isShown = () => true }) {
  const pane = html("div.scroll.detail");
  const rows = new Map(
    items.map(item => [
      item,
      choosable(lightWith(item.nodes, html("tr", cellsOf(item))), () =>
        go({ [field]: item.id, node: nodeAmong(item.nodes) }),
      ),
    ]),
  );
  let open = null;
  const update = () => {
    const shown = items.filter(isShown),
      fitting = shown.filter(item => state.node === null || isSelected(item.nodes));
    const wanted = fitting.find(item => item.id === state[field]) ?? fitting[0] ?? shown[0];
    rows.forEach((row, item) => {
      row.hidden = !isShown(item);
      row.classList.toggle("open", item === wanted);
      row.setAttribute("aria-current", item === wanted);
    });
    if (wanted !== open) refill(pane, wanted ? detailsOf(wanted) : html("p.idle", `There is no ${field} to show.`));
    open = wanted;
    reveal(wanted ? [rows.get(wanted)] : []);
  };
  return { element: html("div.browser", html("div.scroll", table(headings, [...rows.values()])), pane), update };
}

// What is shown lives in the address, so Back works and a link can point at a node.
const state = { view: "", node: null, stage: "" };
const views = [];
const nodesOfElement = new WeakMap();

const isSelected = nodes => state.node !== null && Boolean(nodes?.includes(state.node));

// Makes an element light up with any of these nodes, and select the first when it is clicked.
function follow(nodes, element) {
  if (!nodes?.length) return element;
  nodesOfElement.set(element, nodes);
  element.classList.add("follows");
  element.addEventListener("click", () => {
    if (!isSelected(nodes) && getSelection().isCollapsed) go({ node: nodes[0] });
  });
  return element;
}

function highlight(root) {
  for (const element of root.querySelectorAll(".follows")) element.classList.toggle("selected", isSelected(nodesOfElement.get(element)));
}

// Scrolls to the first of the elements, unless one is in sight.
function reveal(elements) {
  const isInSight = element => {
    const box = element.getBoundingClientRect(), frame = element.closest(".scroll").getBoundingClientRect();
    return box.bottom > frame.top + 32 && box.top < frame.bottom - 8;
  };
  const shown = [...elements].filter(element => element.closest(".scroll") && element.getClientRects().length);
  if (!shown.some(isInSight)) shown[0]?.scrollIntoView({ block: "center", inline: "nearest" });
}

function go(change) {
  const fields = Object.entries({ ...state, ...change }).filter(([, value]) => value !== null);
  location.hash = new URLSearchParams(fields);
  show();
}

const nodeButton = node => html("button.chip", { onclick: () => go({ node }) }, nameOf(node));

// A list beside the details of one of its items, which is one that has the selected node if any does.
function browser(items, headings, cellsOf, detailsOf) {
  const pane = html("div.scroll.detail");
  let open;
  const choose = item => {
    rows.get(open)?.classList.remove("open");
    rows.get(open = item).classList.add("open");
    highlight(refill(pane, detailsOf(item)));
  };
  const rows = new Map(items.map(item => [item, follow(item.nodes, html("tr", { onclick: () => choose(item) }, cellsOf(item)))]));
  const update = () => {
    const wanted = [open, ...items].find(item => isSelected(item?.nodes)) ?? open ?? items[0];
    if (wanted !== open) choose(wanted);
  };
  return { element: html("div.browser", html("div.scroll", table(headings, [...rows.values()])), pane), rows, update };
}

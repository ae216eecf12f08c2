const byId = id => document.getElementById(id);
const allNodes = new Set(details.lines.flatMap(line => line.nodes ?? []));

function readAddress() {
  const fields = new URLSearchParams(location.hash.slice(1));
  for (const field of Object.keys(state)) state[field] = fields.get(field);
  if (!allNodes.has(state.node)) state.node = null;
  if (!views.some(view => view.name === state.view)) state.view = views[0].name;
}

function show() {
  const focused = document.activeElement,
    wasInPanel = byId("life").contains(focused),
    nodeBefore = state.node;
  readAddress();
  show.address = location.hash;
  const view = views.find(view => view.name === state.view);
  for (const other of views) {
    other.element.hidden = other !== view;
    other.tab.setAttribute("aria-selected", other === view);
  }
  view.update?.();
  highlight(view.element);
  reveal(view.element.querySelectorAll(".selected"));
  refill(byId("life"), state.node === null ? tellStart() : tellLife(state.node));
  if (focused.checkVisibility()) return;
  // What had the focus is gone, and the keyboard would start again from the top of the page.
  if (wasInPanel && state.node !== nodeBefore) {
    return make(byId("life").querySelector("h2"), [], [{ tabindex: -1 }]).focus();
  }
  const found = [".choosable.open", ".choosable.selected"].map(selector => view.element.querySelector(selector));
  (found.find(Boolean) ?? view.tab).focus();
}

function drawHeader() {
  document.title = `${report.model} · nnc explain`;
  refill(byId("model"), report.model.split("/").filter(Boolean).at(-1));
  const ports = [report.inputs, report.outputs]
    .map(side => side.map(port => `${visible(port.name)} ${port.dtype}[${port.shape}]`).join(", "))
    .join(" → ");
  refill(byId("ports"), { title: ports }, ports);
  refill(byId("advisor"), `Advisor: ${visible(report.advisor)}`);
  refill(
    byId("figures"),
    [
      ["nodes", figure(allNodes.size)],
      report.parts > 1 && ["parts", report.parts],
      ["calls", figure(report.calls.length)],
      ["kernels", figure(Object.keys(details.kernels).length)],
      ["weights", bytes(report.weight_bytes)],
      ["arena", bytes(report.arena_bytes)],
      ["to compile", duration(sum(report.stages, stage => stage.ms) - runTime)],
      report.runs > 0 && ["to run", duration(runTime)],
    ]
      .filter(Boolean)
      .map(([name, value]) => html("div", html("dt", name), html("dd", value))),
  );
}

function offerSearch() {
  const names = [...allNodes],
    search = byId("search");
  refill(
    byId("names"),
    names.map(name => html("option", { value: visible(name) })),
  );
  search.oninput = () => search.setCustomValidity("");
  let searched = "";
  // A whole name finds that node. A part of one finds the next node that has it, and so goes round them all.
  const find = () => {
    const typed = (searched = search.value).trim().toLowerCase();
    if (typed === "") return go(nothingSelected);
    const matches = names.filter(name => visible(name).toLowerCase().includes(typed));
    const node =
      names.find(name => visible(name) === searched) ?? matches[matches.indexOf(state.node) + 1] ?? matches[0];
    if (node !== undefined) return go({ node });
    search.setCustomValidity("No node has that in its name.");
    search.reportValidity();
  };
  search.onkeydown = event => {
    if (event.key === "Enter") find();
  };
  search.onchange = () => {
    if (search.value !== searched) find();
  };
}

drawHeader();
offerSearch();
for (const view of views) {
  view.tab = byId("tabs").appendChild(
    html("button", { role: "tab", onclick: () => go({ view: view.name }) }, view.name),
  );
  view.element = document
    .querySelector("main")
    .appendChild(html("div.view", { role: "tabpanel", "aria-label": view.name }, view.build()));
}
addEventListener("hashchange", () => location.hash !== show.address && show());
addEventListener("keydown", event => event.key === "Escape" && go(nothingSelected));
show();

const byId = id => document.getElementById(id);
const allNodes = new Set(details.lines.flatMap(line => line.nodes ?? []));

function show() {
  const fields = new URLSearchParams(location.hash.slice(1));
  const view = views.find(view => view.name === fields.get("view")) ?? views[0];
  Object.assign(state, { view: view.name, node: allNodes.has(fields.get("node")) ? fields.get("node") : null, stage: fields.get("stage") });
  if (JSON.stringify(state) === show.last) return;
  show.last = JSON.stringify(state);
  for (const other of views) {
    other.element.hidden = other !== view;
    other.tab.setAttribute("aria-selected", other === view);
  }
  view.update?.();
  highlight(view.element);
  reveal(view.element.querySelectorAll(".selected"));
  refill(byId("life"), state.node === null ? tellStart() : tellLife(state.node));
}

function drawHeader() {
  document.title = `${report.model} · nnc explain`;
  refill(byId("model"), report.model.split("/").filter(Boolean).at(-1));
  const ports = [report.inputs, report.outputs].map(side => side.map(port => `${visible(port.name)} ${port.dtype}[${port.shape}]`).join(", ")).join(" → ");
  refill(byId("ports"), { title: ports }, ports);
  refill(byId("figures"), [
    ["nodes", figure(allNodes.size)],
    report.parts > 1 && ["parts", report.parts],
    ["calls", figure(report.calls.length)],
    ["kernels", figure(Object.keys(details.kernels).length)],
    ["weights", bytes(report.weight_bytes)],
    ["arena", bytes(report.arena_bytes)],
    ["to compile", duration(sum(report.stages, stage => stage.ms) - runTime)],
    report.runs > 0 && ["to run", duration(runTime)],
  ].filter(Boolean).map(([name, value]) => html("div", html("dt", name), html("dd", value))));
}

function offerSearch() {
  const names = [...allNodes], search = byId("search");
  refill(byId("names"), names.map(name => html("option", { value: visible(name) })));
  search.oninput = () => search.setCustomValidity("");
  search.onchange = () => {
    const typed = search.value.trim().toLowerCase();
    const node = names.find(name => visible(name) === search.value) ?? names.find(name => visible(name).toLowerCase().includes(typed));
    if (node !== undefined) return go({ node: typed === "" ? null : node });
    search.setCustomValidity("No node has that in its name.");
    search.reportValidity();
  };
}

drawHeader();
offerSearch();
for (const view of views) {
  view.tab = byId("tabs").appendChild(html("button", { role: "tab", onclick: () => go({ view: view.name }) }, view.name));
  view.element = document.querySelector("main").appendChild(html("div.view", { role: "tabpanel", "aria-label": view.name }, view.build()));
}
addEventListener("hashchange", show);
addEventListener("keydown", event => event.key === "Escape" && go({ node: null }));
show();

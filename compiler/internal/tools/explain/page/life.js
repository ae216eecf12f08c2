// The panel that tells one node's story.

function shellWord(text) {
  return /^[\w./:=-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}

function chapter(view, title, ...contents) {
  return html("section", html("h3", html("button.link", { onclick: () => go({ view }) }, title)), contents);
}

function tellStart() {
  const slowest = report.runs > 0 ? costs.filter(cost => cost.nodes.length > 0).slice(0, 8) : [];
  return [
    html("h2", "Follow a node"),
    html(
      "p",
      "Select a node in any view, or find it by name. It then lights up in all of them, and its story appears here.",
    ),
    slowest.length > 0 &&
      chapter(
        "Profile",
        "The slowest",
        slowest.map(cost => html("div.entry", nodeButton(cost.nodes[0]), html("small", percent(cost.ms / runTime)))),
      ),
  ];
}

function tellLife(node) {
  const having = items => items.filter(item => isSelected(item.nodes)),
    few = 6;
  const some = (items, draw) => [
    items.slice(0, few).map(draw),
    items.length > few &&
      html("details", html("summary", `and ${items.length - few} more`), items.slice(few).map(draw)),
  ];
  const box = having(details.before)[0],
    decisions = having(report.decisions),
    buffers = having(details.buffers),
    spent = having(costs);
  const partners = [...new Set(having(details.after).flatMap(group => group.nodes))].filter(other => other !== node);
  const neighbours = (label, boxes) =>
    boxes.length > 0 &&
    html(
      "div.chips",
      html("small", label),
      some(boxes, other => (other.nodes ? nodeButton(other.name) : html("span.chip", nameOf(other.name)))),
    );
  const place = details.before.indexOf(box);
  return [
    html("button.close", { onclick: () => go(nothingSelected), "aria-label": "Clear the selection" }, "×"),
    html("h2", wrappable(node)),
    box && html("p.code", `${box.ops.join(" ")} → ${box.type}`),
    chapter(
      "Graph",
      "Graph",
      neighbours(
        "reads",
        (box?.reads ?? []).map(giver => details.before[giver]),
      ),
      neighbours(
        "feeds",
        details.before.filter(other => other.reads?.includes(place)),
      ),
      partners.length > 0 && html("div.chips", html("small", "fused with"), some(partners, nodeButton)),
    ),
    chapter(
      "IR",
      "Changed by",
      html(
        "div.chips",
        stagesOfSelection().map(stage => html("button.chip", { onclick: () => go({ view: "IR", stage }) }, stage)),
      ),
    ),
    decisions.length > 0 &&
      chapter(
        "Decisions",
        "Decisions",
        some(decisions, decision =>
          html(
            "div.entry",
            { title: decision.site },
            html("small", decision.kind),
            link(
              { view: "Decisions", decision: decision.id, kind: null, departures: null },
              html(departs(decision) ? "code.departs" : "code", wrappable(decision.choice)),
            ),
          ),
        ),
      ),
    chapter(
      "Kernels",
      "Kernel",
      spent.length === 0
        ? html("p", "None. It is a view of another tensor, or a pass removed it.")
        : some([...new Set(spent.flatMap(cost => cost.calls.map(call => call.kernel)))], kernel =>
            html("p.code", link({ view: "Kernels", kernel }, kernel)),
          ),
    ),
    buffers.length > 0 &&
      chapter(
        "Arena",
        "Memory",
        some(buffers, buffer => html("p", link({ view: "Arena" }, describeBuffer(buffer)))),
      ),
    spent.length > 0 &&
      report.runs > 0 &&
      chapter("Profile", "Time", html("p", link({ view: "Profile" }, shareOfRun(timeOf(spent))))),
    spent.length > 0 &&
      html(
        "section",
        html("h3", "Stop there in GDB"),
        html("pre.command", `nnc debug ${shellWord(report.model)} -break ${shellWord(node)}`),
        html("small", "Add the flags that made this page."),
      ),
  ];
}

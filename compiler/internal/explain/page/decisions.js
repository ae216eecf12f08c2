const departs = decision => decision.choice !== decision.default;

function drawOptions(decision, schema) {
  // The cost model's estimates go first, and what all options agree on last.
  const varies = column => decision.option_features.some(values => values[column] !== decision.option_features[0][column]);
  const interest = column => varies(column) + schema.per_option[column].name.includes("estimate");
  const columns = schema.per_option.map((_, column) => column).sort((a, b) => interest(b) - interest(a));
  const rows = decision.options.map((option, i) => html(option === decision.choice ? "tr.taken" : "tr",
    html("td.code", option, option === decision.default && html("span.tag", "heuristic"), option === decision.choice && html("span.tag.policy", "policy")),
    columns.map(column => html("td.number", figure(decision.option_features[i][column])))));
  const drawn = table(["Option", ...columns.map(column => " " + schema.per_option[column].name)], rows);
  columns.forEach((column, i) => { drawn.rows[0].cells[i + 1].title = schema.per_option[column].meaning; });
  return [html("h3", count(rows.length, "option")), html("div.wide", drawn)];
}

function drawDecision(decision) {
  const schema = report.schemas.find(schema => schema.kind === decision.kind);
  const features = schema.shared.map((feature, i) => ({ ...feature, value: decision.features[i] }));
  const zeros = features.filter(feature => feature.value === 0);
  return [
    html("h2", wrappable(decision.site)),
    html("p", `Asked in ${decision.stage}. The heuristic chose `, html("code", decision.default),
      departs(decision) ? [", and the policy ", html("code.departs", decision.choice), "."] : ", and the policy agreed."),
    decision.option_features && drawOptions(decision, schema),
    html("h3", "Features of the site"),
    table(["Feature", " Value", "Meaning"], features.filter(feature => feature.value !== 0).map(feature =>
      html("tr", html("td.code", feature.name), html("td.number", figure(feature.value)), html("td", html("small", feature.meaning))))),
    zeros.length > 0 && [html("h3", "Features that are 0"), html("div.chips", zeros.map(feature => html("code.chip", { title: feature.meaning }, feature.name)))],
  ];
}

views.push({
  name: "Decisions",
  build() {
    const { element, rows, update } = browser(report.decisions, ["Kind", "Site", "Heuristic", "Policy"], decision => [
      html("td.kind", decision.kind),
      html("td.fill", html("span.names", decision.site.split(" -> ").map((end, i) => [i > 0 && html("small", "→"), nameOf(end)]))),
      html("td.option", { title: decision.default }, decision.default),
      html(departs(decision) ? "td.option.departs" : "td.option.idle", { title: decision.choice }, departs(decision) ? decision.choice : "same"),
    ], drawDecision);
    this.update = update;
    let kind = "", onlyDepartures = false;
    const filter = () => rows.forEach((row, decision) => { row.hidden = kind !== "" && decision.kind !== kind || onlyDepartures && !departs(decision); });
    const kinds = html("select", { "aria-label": "Kind", onchange: event => filter(kind = event.target.value) },
      html("option", { value: "" }, "All kinds"), report.schemas.map(schema => html("option", schema.kind)));
    return [
      toolbar(`The policy departs from the heuristic in ${report.decisions.filter(departs).length} of ${count(report.decisions.length, "decision")}.`,
        kinds, checkbox("Only departures", checked => filter(onlyDepartures = checked))),
      element,
    ];
  },
});

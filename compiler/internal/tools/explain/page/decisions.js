const departs = decision => decision.choice !== decision.default;

function drawOptions(decision, schema) {
  // The cost model's estimates go first, and what all options agree on last.
  const varies = column =>
    decision.option_features.some(values => values[column] !== decision.option_features[0][column]);
  const interest = column => varies(column) + schema.per_option[column].name.includes("estimate");
  const columns = schema.per_option.map((_, column) => column).sort((a, b) => interest(b) - interest(a));
  const rows = decision.options.map((option, i) =>
    html(
      option === decision.choice ? "tr.taken" : "tr",
      html(
        "td.code",
        option,
        option === decision.default && html("span.tag", "heuristic"),
        option === decision.choice && html("span.tag.policy", "policy"),
      ),
      columns.map(column => html("td.number", figure(decision.option_features[i][column]))),
    ),
  );
  const drawn = table(["Option", ...columns.map(column => " " + schema.per_option[column].name)], rows);
  columns.forEach((column, i) => {
    drawn.rows[0].cells[i + 1].title = schema.per_option[column].meaning;
  });
  return [html("h3", count(rows.length, "option")), html("div.wide", drawn)];
}

function drawDecision(decision) {
  const schema = report.schemas.find(schema => schema.kind === decision.kind);
  const features = schema.shared.map((feature, i) => ({ ...feature, value: decision.features[i] }));
  const zeros = features.filter(feature => feature.value === 0);
  return [
    html("h2", wrappable(decision.site)),
    html(
      "p",
      `Asked in ${decision.stage}. The heuristic chose `,
      html("code", decision.default),
      departs(decision)
        ? [", and the policy ", html("code.departs", decision.choice), "."]
        : ", and the policy agreed.",
    ),
    decision.option_features && drawOptions(decision, schema),
    html("h3", "Features of the site"),
    table(
      ["Feature", " Value", "Meaning"],
      features
        .filter(feature => feature.value !== 0)
        .map(feature =>
          html(
            "tr",
            html("td.code", feature.name),
            html("td.number", figure(feature.value)),
            html("td", html("small", feature.meaning)),
          ),
        ),
    ),
    zeros.length > 0 && [
      html("h3", "Features that are 0"),
      html(
        "div.chips",
        zeros.map(feature => html("code.chip", { title: feature.meaning }, feature.name)),
      ),
    ],
  ];
}

// A model that is compiled in parts may have the same site in several.
for (const [id, same] of groupBy(report.decisions, decision => `${decision.kind}:${decision.site}`)) {
  same.forEach((decision, i) => {
    decision.id = i === 0 ? id : `${i + 1}:${id}`;
  });
}

const passes = (decision, { kind, departures }) =>
  (!kind || decision.kind === kind) && (!departures || departs(decision));

function filterDecisions(change) {
  const chosen = report.decisions.find(decision => decision.id === state.decision);
  go({ ...change, ...(chosen && !passes(chosen, { ...state, ...change }) && nothingSelected) });
}

views.push({
  name: "Decisions",
  build() {
    const { element, update } = browser({
      field: "decision",
      items: report.decisions,
      headings: ["Kind", "Site", "Heuristic", "Policy"],
      cellsOf: decision => [
        html("td.kind", decision.kind),
        html(
          "td.fill",
          html(
            "span.names.ends",
            decision.site.split(" -> ").map((end, i) => [i > 0 && html("small", "→"), nameOf(end)]),
          ),
        ),
        html("td.option", { title: decision.default }, decision.default),
        html(
          departs(decision) ? "td.option.departs" : "td.option.idle",
          { title: decision.choice },
          departs(decision) ? decision.choice : "same",
        ),
      ],
      detailsOf: drawDecision,
      isShown: decision => passes(decision, state),
    });
    const kinds = html(
      "select",
      { "aria-label": "Kind", onchange: event => filterDecisions({ kind: event.target.value || null }) },
      html("option", { value: "" }, "All kinds"),
      report.schemas.map(schema => html("option", schema.kind)),
    );
    const departures = checkbox("Only departures", checked => filterDecisions({ departures: checked ? "only" : null }));
    this.update = () => {
      kinds.value = state.kind ?? "";
      departures.control.checked = Boolean(state.departures);
      update();
    };
    const departing = `${report.decisions.filter(departs).length} of ${count(report.decisions.length, "decision")}`;
    const summary = `The advisor, ${visible(report.advisor)}, departs from the heuristic in ${departing}.`;
    return [toolbar(summary, kinds, departures), element];
  },
});

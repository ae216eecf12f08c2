// The bands of a layer, and the copies that serve it, count as one.
const costs = [...callsByNodes.values()]
  .map(calls => ({
    nodes: calls[0].nodes,
    calls,
    ms: timeOf(calls),
    main: calls.reduce((a, b) => (b.ms > a.ms ? b : a)),
  }))
  .sort((a, b) => b.ms - a.ms);

views.push({
  name: "Profile",
  build() {
    if (report.runs === 0)
      return toolbar(`This processor cannot run code for ${report.target}, so there is no profile.`);
    const timeline = report.calls.map(call =>
      follow(
        call.nodes,
        html(`div.block.${familyOf(call)}`, {
          style: `flex-grow: ${(1000 * call.ms) / runTime}`,
          title: `${call.nodes[0] ?? call.kernel}\n${duration(call.ms)}`,
        }),
      ),
    );
    const rate = (cost, work) =>
      html("td.number", cost.ms > 0 ? (sum(cost.calls, work) / cost.ms / 1e6).toFixed(1) : "");
    const rows = costs.map(cost =>
      follow(
        cost.nodes,
        html(
          "tr",
          html("td.fill", namesOf(cost.nodes)),
          html("td.fill.code", html("div.clip", { title: summaryOf(cost.main) }, summaryOf(cost.main))),
          html("td.number", cost.calls.length),
          html("td.number", duration(cost.ms)),
          html("td.plot", bar(cost.ms / costs[0].ms, familyOf(cost))),
          html("td.number", percent(cost.ms / runTime)),
          rate(cost, call => call.flops),
          rate(cost, call => call.bytes),
        ),
      ),
    );
    return [
      toolbar(`One run from left to right, then the slowest first. Medians of ${count(report.runs, "run")}.`, legend()),
      html("div.timeline", timeline),
      html("div.scroll", table(["Nodes", "Schedule", " Calls", " Time", "", " Share", " GFLOP/s", " GB/s"], rows)),
    ];
  },
});

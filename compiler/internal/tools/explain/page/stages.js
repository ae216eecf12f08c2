views.push({
  name: "Stages",
  build() {
    const longest = most(report.stages, stage => stage.ms);
    const rows = report.stages.map(stage => {
      const hasListing = details.listings.some(listing => listing.stage === stage.name);
      return html(
        stage.change ? "tr" : "tr.idle",
        html(
          "td.stage",
          hasListing
            ? html("button.link", { onclick: () => go({ view: "IR", stage: stage.name }) }, stage.name)
            : stage.name,
        ),
        html("td", stage.change.replaceAll("->", "→") || "no change"),
        html("td.number", duration(stage.ms)),
        html("td.plot", bar(stage.ms / longest)),
        html(
          "td.code",
          stage.function,
          html("small", { title: stage.file }, `${stage.file.split("/").at(-1)}:${stage.line}`),
        ),
      );
    });
    this.update = () => {
      const touched = stagesOfSelection();
      rows.forEach((row, i) => row.classList.toggle("selected", touched.includes(report.stages[i].name)));
    };
    return [
      toolbar(
        `In order, for ${report.target} on ${count(report.threads, "thread")}, with ${report.cc}. ` +
          `Each function is a place for a breakpoint in Delve.`,
      ),
      html("div.scroll", table(["Stage", "What it changed", " Time", "", "Go function"], rows)),
    ];
  },
});

// The stages that made, changed or removed a line of the selected node.
function stagesOfSelection() {
  let before = "";
  return details.listings
    .filter(listing => {
      const now = listing.lines.filter(line => isSelected(details.lines[line].nodes)).join(),
        isChanged = now !== before;
      before = now;
      return isChanged && (now !== "" || listing.stage !== "lower");
    })
    .map(listing => listing.stage);
}

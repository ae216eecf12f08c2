// Only a model whose precision was lowered has this view.
if (report.quantization) {
  const { layers, budget, speed_up: speedUp } = report.quantization;
  const fine = share => `${(100 * share).toFixed(2)}%`;
  const pointRow = point =>
    html(
      "tr",
      html("td.number", fine(point.error)),
      html("td.number", point.latency.toFixed(2)),
      html("td.plot", bar(Math.min(point.latency, 1))),
      html("td.number", bytes(point.weight_bytes)),
      html("td.plot", bar(point.weight_bytes / budget.curve[0].weight_bytes)),
    );
  const layerRow = layer =>
    follow(
      [layer.node],
      html("tr", html("td.fill", nameOf(layer.node)), html("td", layer.kind), html("td", layer.form),
        html("td.fill", layer.why_float ?? "")),
    );
  views.push({
    name: "Precision",
    build: () => [
      toolbar(
        `The cost model expects ${speedUp.toFixed(2)} times the speed of float.`,
        budget && `The error is ${fine(budget.error)}, or ${fine(budget.error_bound)} with its margin, ` +
          `of the ${fine(budget.max_error)} that is allowed.`,
      ),
      html(
        "div.scroll",
        budget && table([" At an error of", " Latency", "", " Weights", ""], budget.curve.map(pointRow)),
        table(["Layer", "Kind", "Form", "Why it stays in float"], layers.map(layerRow)),
      ),
    ],
  });
}

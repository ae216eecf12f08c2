// A graph is drawn as a history is: a row for each box, in the order of execution, and a lane for each live tensor.
// That needs no zooming however deep the model is.
const rowHeight = 26,
  widestRails = 120;

function lanesOf(boxes) {
  const lastReader = boxes.map((_, i) => i);
  boxes.forEach((box, i) =>
    box.reads?.forEach(giver => {
      lastReader[giver] = Math.max(lastReader[giver], i);
    }),
  );
  const busyUntil = [],
    lanes = [];
  boxes.forEach((box, i) => {
    const ending = (box.reads ?? []).filter(giver => giver < i && lastReader[giver] === i).map(giver => lanes[giver]);
    const free = ending.length ? Math.min(...ending) : busyUntil.findIndex(until => until < i);
    lanes[i] = free < 0 ? busyUntil.length : free;
    busyUntil[lanes[i]] = lastReader[i];
  });
  return lanes;
}

// Puts each box of the compiled graph level with the last of its nodes, as far as their order allows.
function rowsBeside(boxes, sourceRows) {
  const rows = sourceRows.map(sources => sources.at(-1) ?? Infinity);
  for (let i = boxes.length - 2; i >= 0; i--) rows[i] = Math.min(rows[i], rows[i + 1] - 1);
  for (let i = 0, least = 0; i < boxes.length; least = rows[i++] + 1)
    rows[i] = Number.isFinite(rows[i]) ? Math.max(rows[i], least) : least;
  return rows;
}

function mainOps(box) {
  const computing = box.ops.filter(op => familyOfOps([op]) !== "movement");
  return computing.length > 0 ? computing : box.ops;
}

function drawColumn(boxes, rows, classOf, extraOf) {
  const lanes = lanesOf(boxes),
    laneCount = most(lanes, lane => lane) + 1,
    step = Math.min(15, widestRails / laneCount);
  const x = i => 16 + lanes[i] * step,
    y = i => (rows[i] + 0.5) * rowHeight,
    width = 20 + laneCount * step;
  const edges = boxes.flatMap((box, i) =>
    (box.reads ?? []).map(giver => {
      const bend = y(i) - rowHeight / 2;
      return `M${x(giver)} ${y(giver)}V${y(i) - rowHeight}C${x(giver)} ${bend} ${x(i)} ${bend} ${x(i)} ${y(i)}`;
    }),
  );
  const dots = boxes.map((box, i) =>
    svg(`circle.${box.port ? "port" : familyOfOps(box.ops)}`, { cx: x(i), cy: y(i), r: 4.5 }),
  );
  return html(
    "div.column",
    { style: `--rails: ${width}px` },
    boxes.map((box, i) =>
      follow(
        box.nodes,
        html(
          `div.row.${classOf(box, i)}`,
          { style: `top: ${rows[i] * rowHeight}px; padding-left: ${width + 12 * (box.depth ?? 0)}px` },
          box.nodes ? namesOf(box.nodes) : nameOf(box.name),
          html("span.ops", { title: box.ops?.join(" ") ?? "" }, box.port ?? mainOps(box).join(" ")),
          extraOf(box),
        ),
      ),
    ),
    svg("svg.rails", { width }, svg("path", { d: edges.join("") }), dots),
  );
}

// Joins each run of neighbouring nodes to the box that computes them.
function drawRibbons(boxes, rows, sourceRows) {
  const ribbons = boxes.map((box, i) => {
    const runs = groupBy(
      sourceRows[i].map((row, place) => ({ row, run: row - place })),
      source => source.run,
    );
    const top = rows[i] * rowHeight + 1,
      bottom = top + rowHeight - 2;
    const outlines = [...runs.values()].map(run => {
      const first = run[0].row * rowHeight + 1,
        last = (run.at(-1).row + 1) * rowHeight - 1;
      return `M0 ${first}C32 ${first} 32 ${top} 64 ${top}V${bottom}C32 ${bottom} 32 ${last} 0 ${last}Z`;
    });
    // The keyboard reaches the rows at both ends instead.
    const onclick = () => go({ node: nodeAmong(box.nodes) });
    return box.nodes && lightWith(box.nodes, svg(`path.${familyOf(box)}`, { d: outlines.join(""), onclick }));
  });
  return svg("svg.ribbons", ribbons);
}

views.push({
  name: "Graph",
  build() {
    const { before, after } = details;
    const rowOfNode = new Map(),
      rowOfPort = new Map();
    before.forEach((box, row) =>
      box.port ? rowOfPort.set(box.port + box.name, [row]) : box.nodes?.forEach(node => rowOfNode.set(node, row)),
    );
    const sourceRows = after.map(box =>
      box.port
        ? (rowOfPort.get(box.port + box.name) ?? [])
        : [...new Set((box.nodes ?? []).map(node => rowOfNode.get(node) ?? -1))]
            .filter(row => row >= 0)
            .sort((a, b) => a - b),
    );
    const rows = rowsBeside(after, sourceRows),
      height = Math.max(before.length, rows.at(-1) + 1) * rowHeight;
    const joinsNext = new Set(
      sourceRows.flatMap(sources => sources.filter((row, place) => sources[place + 1] === row + 1)),
    );
    const fateOf = (box, row) =>
      box.port ? "port" : (familyByNode.get(box.name) ?? "gone") + (joinsNext.has(row) ? ".joined" : "");
    const shape = box => html("span.type", box.type.replace("float32", ""));
    const time = box => {
      const calls = !box.port && report.runs > 0 && callsByNodes.get(keyOfNodes(box));
      return html("span.time", calls && duration(timeOf(calls)));
    };
    const size = boxes => boxes.filter(box => !box.port).length;
    return [
      toolbar("Ribbons join the nodes that were fused. Faint nodes need no kernel.", legend()),
      html(
        "div.scroll",
        html(
          "div.graphs",
          html(
            "div.graph.heads",
            html("div", "As imported ", html("small", count(size(before), "node"))),
            html("div"),
            html("div", "As compiled ", html("small", count(size(after), "group"))),
          ),
          html(
            "div.graph",
            { style: `height: ${height}px` },
            drawColumn(
              before,
              before.map((_, row) => row),
              fateOf,
              shape,
            ),
            drawRibbons(after, rows, sourceRows),
            drawColumn(
              after,
              rows,
              box => (box.port ? "port" : familyOf(box)),
              box => [shape(box), time(box)],
            ),
          ),
        ),
      ),
    ];
  },
});

const cComment = /\/\/.*/;
const cKeyword =
  /^ *#\s*\w+|\b(?:const|static|inline|return|if|else|for|while|typedef|struct|enum|void|int|float|u?int\d+_t)\b/;
const cLiteral = /\b\d[\w.+-]*|"(?:[^"\\\n]|\\.)*"/;
const cTokens = new RegExp([cComment, cKeyword, cLiteral].map(kind => `(${kind.source})`).join("|"), "m");

// Splitting on three groups gives plain text, a comment, a keyword and a literal, round and round.
function drawC(source) {
  const kinds = ["", "comment", "keyword", "literal"];
  const included = [...source.matchAll(/^#include "(.*)"/gm)].map(([, name]) => {
    const header = html("details", html("summary", name));
    header.addEventListener("toggle", () => make(header, [], drawC(details.headers[name])), { once: true });
    return header;
  });
  return [
    html(
      "pre",
      source.split(cTokens).map((text, i) => text && (i % 4 ? html(`span.${kinds[i % 4]}`, text) : text)),
    ),
    included,
  ];
}

function drawKernel({ id, calls }) {
  const uses = [...groupBy(calls, keyOfNodes).values()].map(same =>
    follow(
      same[0].nodes,
      html(
        "div.use",
        html("div.chips", same[0].nodes.map(nodeButton)),
        html(
          "small",
          summaryOf(same[0]),
          same.length > 1 && `, ${count(same.length, "call")}`,
          report.runs > 0 && `, ${duration(timeOf(same))}`,
        ),
      ),
    ),
  );
  return [
    html("h2", id),
    report.runs > 0 && html("p", shareOfRun(timeOf(calls))),
    html("h3", "Computes"),
    html("div.uses", uses),
    html("h3", "Source"),
    drawC(details.kernels[id]),
  ];
}

views.push({
  name: "Kernels",
  build() {
    const kernels = [...groupBy(report.calls, call => call.kernel)].map(([id, calls]) => ({
      id,
      calls,
      nodes: [...new Set(calls.flatMap(call => call.nodes))],
    }));
    const { element, update } = browser({
      field: "kernel",
      items: kernels,
      headings: ["Kernel", "Nodes", " Calls", report.runs > 0 && " Time"].filter(Boolean),
      cellsOf: kernel => [
        html(
          "td.code",
          html(`span.dot.${familyOf(kernel.calls[0])}`),
          kernel.id.replace(/^nnc_(.*?_[0-9a-f]{4})[0-9a-f]{12}.*/, "$1"),
        ),
        html("td.fill", namesOf(kernel.nodes)),
        html("td.number", kernel.calls.length),
        report.runs > 0 && html("td.number", duration(timeOf(kernel.calls))),
      ],
      detailsOf: drawKernel,
    });
    this.update = update;
    return [
      toolbar("A kernel holds its constants and its fused expression. Its loops are in the headers under it."),
      element,
    ];
  },
});

const cTokens = /(\/\/.*)|(^ *#\s*\w+|\b(?:const|static|inline|return|if|else|for|while|typedef|struct|enum|void|int|float|u?int\d+_t)\b)|(\b\d[\w.+-]*|"(?:[^"\\\n]|\\.)*")/m;

// Splitting on three groups gives plain text, a comment, a keyword and a literal, round and round.
function drawC(source) {
  const kinds = ["", "comment", "keyword", "literal"];
  const included = [...source.matchAll(/^#include "(.*)"/gm)].map(([, name]) => {
    const header = html("details", html("summary", name));
    header.addEventListener("toggle", () => make(header, [], drawC(details.headers[name])), { once: true });
    return header;
  });
  return [html("pre", source.split(cTokens).map((text, i) => text && (i % 4 ? html(`span.${kinds[i % 4]}`, text) : text))), included];
}

function drawKernel({ name, calls }) {
  const uses = [...groupBy(calls, keyOfNodes).values()].map(same => follow(same[0].nodes, html("div.use",
    html("div.chips", same[0].nodes.map(nodeButton)), html("small", same[0].summary, same.length > 1 && `, ${count(same.length, "call")}`))));
  return [html("h2", name), html("h3", "Computes"), uses, html("h3", "Source"), drawC(details.kernels[name])];
}

views.push({
  name: "Kernels",
  build() {
    const kernels = [...groupBy(report.calls, call => call.kernel)].map(([name, calls]) => ({ name, calls, nodes: [...new Set(calls.flatMap(call => call.nodes))] }));
    const { element, update } = browser(kernels, ["Kernel", "Nodes", " Calls"], kernel => [
      html("td.code", html(`span.dot.${familyOf(kernel.calls[0])}`), kernel.name.replace(/^nnc_(.*?_[0-9a-f]{4})[0-9a-f]{12}.*/, "$1")),
      html("td.fill", namesOf(kernel.nodes)),
      html("td.number", kernel.calls.length),
    ], drawKernel);
    this.update = update;
    element.classList.add("narrow");
    return [toolbar("A kernel holds its constants and its fused expression. Its loops are in the headers under it."), element];
  },
});

// Values keep their numbers from pass to pass, so a line has changed exactly if the other listing lacks it.
// A new line follows the old one of the same value.
function differences(before, after) {
  const was = new Set(before),
    is = new Set(after),
    merged = [];
  const valueOf = line => details.lines[line].text.match(/^ *%\d+/)?.[0] ?? line;
  const placeOfValue = new Map(after.map((line, place) => [valueOf(line), place]));
  let next = 0;
  const addUpTo = last => {
    while (next <= last && !was.has(after[next])) merged.push({ line: after[next++], mark: "added" });
  };
  for (const line of before) {
    if (is.has(line)) {
      addUpTo(after.length - 1);
      if (next < after.length) merged.push({ line: after[next++], mark: "" });
    } else {
      merged.push({ line, mark: "removed" });
      addUpTo(placeOfValue.get(valueOf(line)) ?? -1);
    }
  }
  return merged.concat(after.slice(next).map(line => ({ line, mark: was.has(line) ? "" : "added" })));
}

function drawLine({ line, mark }) {
  const { text, nodes } = details.lines[line],
    at = nodes ? text.indexOf("  // ") : -1;
  return follow(
    nodes,
    html(`div.line.${mark}`, at < 0 ? text : [text.slice(0, at), html("span.comment", text.slice(at))]),
  );
}

// Leaves out what is far from every change and from the selected node.
function drawChanges(lines) {
  const context = 2,
    isWanted = lines.map(({ line, mark }) => mark !== "" || isSelected(details.lines[line].nodes)),
    drawn = [];
  let hidden = 0;
  const endGap = () => {
    if (hidden > 0) drawn.push(html("div.gap", `${count(hidden, "line")} unchanged`));
    hidden = 0;
  };
  lines.forEach((line, i) => {
    if (!isWanted.slice(Math.max(i - context, 0), i + context + 1).includes(true)) return hidden++;
    endGap();
    drawn.push(drawLine(line));
  });
  endGap();
  return drawn;
}

views.push({
  name: "IR",
  build() {
    const steps = details.listings.map(({ stage, lines }, i) => {
      // The program is another language than the graph before it.
      const before = i === 0 || stage === "lower" ? lines : details.listings[i - 1].lines,
        merged = differences(before, lines);
      const [added, removed] = ["added", "removed"].map(mark => merged.filter(line => line.mark === mark).length);
      const button = html(
        added + removed > 0 || before === lines ? "button" : "button.idle",
        { onclick: () => go({ stage }) },
        html("span", stage),
        added > 0 && html("ins", `+${added}`),
        removed > 0 && html("del", `−${removed}`),
      );
      return { stage, merged, button };
    });
    const code = html("div.listing");
    let onlyChanges = false,
      drawn;
    this.update = () => {
      const step =
          steps.find(step => step.stage === state.stage) ?? steps.find(step => step.stage === "fuse") ?? steps[0],
        touched = stagesOfSelection();
      for (const other of steps) {
        other.button.classList.toggle("open", other === step);
        other.button.classList.toggle("touched", touched.includes(other.stage));
      }
      reveal([step.button]);
      if (step === drawn && !onlyChanges) return;
      highlight(refill(code, onlyChanges ? drawChanges(step.merged) : step.merged.map(drawLine)));
      if (step !== drawn) reveal(code.querySelectorAll(".added, .removed"));
      drawn = step;
    };
    return [
      toolbar(
        "The graph after each pass, and then the program. A dot marks the stages that changed the selected node.",
        checkbox("Only changes", checked => {
          ((onlyChanges = checked), (drawn = null));
          this.update();
        }),
      ),
      html(
        "div.passes",
        html(
          "div.scroll.menu",
          steps.map(step => step.button),
        ),
        html("div.scroll", code),
      ),
    ];
  },
});

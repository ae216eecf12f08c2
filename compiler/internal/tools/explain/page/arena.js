const describeBuffer = buffer =>
  `${bytes(buffer.size)} at offset ${figure(buffer.offset)}, from step ${buffer.first} to ${buffer.last}`;

const steps = details.alive.length;

// The line runs along the top that the buffers would have if there were no gaps between them.
function aliveLine() {
  const corners = details.alive.map((size, step) => `${step},${-size} ${step + 1},${-size}`);
  return svg(
    "svg.alive",
    { viewBox: `0 ${-report.arena_bytes} ${steps} ${report.arena_bytes}`, preserveAspectRatio: "none" },
    svg("polyline", { points: corners.join(" ") }),
  );
}

const buffersAtPeak = 8;

function peakSummary() {
  const { peak } = report;
  const more = peak.buffers.length - buffersAtPeak;
  return html(
    "div.toolbar.peak",
    html("span", `The peak is at step ${peak.step}${peak.nodes.length ? ", in " : ""}`, namesOf(peak.nodes)),
    peak.buffers.slice(0, buffersAtPeak).map(buffer => html("span", nameOf(buffer.name), bytes(buffer.size))),
    more > 0 && `and ${more} more`,
  );
}

views.push({
  name: "Arena",
  build() {
    if (details.buffers.length === 0) return toolbar("This model keeps nothing between its inputs and its outputs.");
    const across = step => `${(100 * step) / steps}%`,
      up = size => `${(100 * size) / report.arena_bytes}%`;
    const quarters = [0, 0.25, 0.5, 0.75, 1];
    // A step is a column, and its label stands under the middle of that.
    const labelled = [...new Set(quarters.map(share => Math.round(share * (steps - 1))))];
    const blocks = details.buffers.map(buffer =>
      follow(
        buffer.nodes,
        html(`div.block.${familyOf(buffer)}`, {
          title: `${buffer.name}\n${describeBuffer(buffer)}`,
          style:
            `left: ${across(buffer.first)}; width: ${across(buffer.last + 1 - buffer.first)}; ` +
            `bottom: ${up(buffer.offset)}; height: ${up(buffer.size)}`,
        }),
      ),
    );
    return [
      toolbar(
        `${count(blocks.length, "buffer")} share ${bytes(report.arena_bytes)}; ` +
          `at most ${bytes(report.peak.bytes)} is live at once, as the line shows.`,
        legend(),
      ),
      peakSummary(),
      html(
        "div.arena",
        quarters.map(share =>
          html("div.level", { style: `bottom: ${percent(share)}` }, html("span", bytes(share * report.arena_bytes))),
        ),
        labelled.map(step => html("span.tick", { style: `left: ${across(step + 0.5)}` }, step || "step 0")),
        blocks,
        aliveLine(),
        html("div.crest", { style: `left: ${across(report.peak.step + 0.5)}` }, "▼"),
      ),
    ];
  },
});

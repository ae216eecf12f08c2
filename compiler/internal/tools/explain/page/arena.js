const describeBuffer = buffer =>
  `${bytes(buffer.size)} at offset ${figure(buffer.offset)}, from step ${buffer.first} to ${buffer.last}`;

function mostLiveBytes() {
  const changes = new Array(details.steps + 1).fill(0);
  for (const buffer of details.buffers) {
    changes[buffer.first] += buffer.size;
    changes[buffer.last + 1] -= buffer.size;
  }
  let live = 0;
  return most(changes, change => (live += change));
}

views.push({
  name: "Arena",
  build() {
    if (details.buffers.length === 0) return toolbar("This model keeps nothing between its inputs and its outputs.");
    const across = steps => `${(100 * steps) / details.steps}%`,
      up = size => `${(100 * size) / report.arena_bytes}%`;
    const quarters = [0, 0.25, 0.5, 0.75, 1];
    // A step is a column, and its label stands under the middle of that.
    const labelled = [...new Set(quarters.map(share => Math.round(share * (details.steps - 1))))];
    const blocks = details.buffers.map(buffer =>
      follow(
        buffer.nodes,
        html(`div.block.${familyOf(buffer)}`, {
          title: `${buffer.name || buffer.nodes?.[0] || "temporary"}\n${describeBuffer(buffer)}`,
          style:
            `left: ${across(buffer.first)}; width: ${across(buffer.last + 1 - buffer.first)}; ` +
            `bottom: ${up(buffer.offset)}; height: ${up(buffer.size)}`,
        }),
      ),
    );
    return [
      toolbar(
        `${count(blocks.length, "buffer")} share ${bytes(report.arena_bytes)}; ` +
          `at most ${bytes(mostLiveBytes())} is live at once.`,
        legend(),
      ),
      html(
        "div.arena",
        quarters.map(share =>
          html("div.level", { style: `bottom: ${percent(share)}` }, html("span", bytes(share * report.arena_bytes))),
        ),
        labelled.map(step => html("span.tick", { style: `left: ${across(step + 0.5)}` }, step || "step 0")),
        blocks,
      ),
    ];
  },
});

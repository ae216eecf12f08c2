"""Draws the README's plot from the first table of latencies in the manual."""

import re

import suite
import svg

WIDTH, LEFT, TOP, ROW, UNIT = 640, 140, 28, 16, 100


def main() -> None:
    page = (suite.ROOT / "docs" / "reference" / "performance.md").read_text()
    table = page.split("On one thread:")[1].split("On two threads:")[0]
    rows = re.findall(r"^\| (\w+) \|.*\| ([\d.]+) \([^|]*\) \|", table, re.MULTILINE)
    parts = [svg.text(LEFT, 16, "nnc's speed over ONNX Runtime's, in float32 on one thread", "start")]
    for place, (model, ratio) in enumerate(sorted(rows, key=lambda row: -float(row[1]))):
        top, length = TOP + ROW * place, round(UNIT * float(ratio))
        parts.append(f'<rect x="{LEFT}" y="{top}" width="{length}" height="{ROW - 4}" fill="#0b6bcb"/>')
        parts += [svg.text(LEFT - 6, top + 10, model, "end"), svg.text(LEFT + length + 5, top + 10, ratio, "start")]
    bottom = TOP + ROW * len(rows)
    parts.append(f'<path d="M{LEFT + UNIT} {TOP - 4}V{bottom}" stroke="black"/>')
    parts.append(svg.text(LEFT + UNIT, bottom + 14, "ONNX Runtime"))
    (suite.ROOT / "docs" / "speed.svg").write_text(svg.document(WIDTH, bottom + 22, parts))


if __name__ == "__main__":
    main()

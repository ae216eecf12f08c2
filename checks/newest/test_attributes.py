"""The attributes that nnc accepts, as the manual lists them, against the schemas of ONNX and ONNX Runtime."""

import re
from collections import defaultdict
from pathlib import Path

import onnx
from onnxruntime.capi.onnxruntime_pybind11_state import get_all_operator_schema

PAGE = (Path(__file__).parents[2] / "docs/reference/operators.md").read_text()
ATTRIBUTE = re.compile(r"`(\w+)`(?: from opset (\d+))?(?: up to opset (\d+))?")


def test_each_opset_has_the_attributes_of_its_schema():
    schemas = defaultdict(dict)
    for schema in [*get_all_operator_schema(), *onnx.defs.get_all_schemas_with_history()]:
        schemas[schema.domain, schema.name][schema.since_version] = set(schema.attributes)
    newest = int(re.search(r"up to opset (\d+)", PAGE)[1])
    listed, defined = {}, {}
    for section in PAGE.split("\n## ")[1:]:
        domain = section.splitlines()[0].replace("The default domain", "")
        for name, since, attributes in re.findall(r"^\| (\w+) \| (\d+) \|(.*)\|$", section, re.MULTILINE):
            versions, rows = schemas[domain, name], ATTRIBUTE.findall(attributes)
            for opset in range(int(since), newest + 1):
                key = domain, name, opset
                listed[key] = {row for row, first, last in rows if int(first or 0) <= opset <= int(last or newest)}
                defined[key] = versions[max((v for v in versions if v <= opset), default=min(versions))]
    assert len(listed) > 1000
    assert listed == defined

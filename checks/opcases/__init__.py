"""Generated one-operator models, for comparing nnc with ONNX Runtime."""

from . import microsoft, old_opsets, quantized, rare
from .case import Case


def all_cases() -> dict[str, Case]:
    """Returns every case under a name that is stable and fit for a file."""
    named: dict[str, Case] = {}
    counts: dict[str, int] = {}
    for module in (old_opsets, rare, quantized, microsoft):
        for case in module.cases():
            stem = f"{case.op}_{'ms' if case.domain else case.opset}"
            counts[stem] = counts.get(stem, 0) + 1
            named[f"{stem}_{counts[stem]}"] = case
    return named

"""Measures the best rule, the policy and a search for each objective, on the frozen test set.

    python bench/policies.py WORK

Each figure is the geometric mean of the ratios to the heuristic, with Student's 95% interval over the modules.
"""

from __future__ import annotations

import argparse
import json
import math
import os
import tempfile
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean, median, stdev
from typing import Any

import onnx
import scipy.stats

import clang
import engines
import frozen
import suite
from tables import Table

# The flags of each objective for models, and the metric of nnc ab that judges it.
OBJECTIVES = {
    "speed": (["-objective=speed", "-threads=1"], "latency"),
    "size": (["-objective=size", "-threads=1"], "shipped_size"),
    "memory": (["-objective=memory", "-threads=8", "-target=avx2"], "cost"),
}
# Takes the plan with the least cost, even where that overdraws the margin that the heuristic keeps for latency.
PRICED_PLAN = """
<ir_version: 8, opset_import: ["" : 17]>
rule (int64[1] asks_plan, int64[1] band_default, float[1, 32] plan_peak, float[1, 32] overdraft, int64[1, 32] mask)
    => (int64[1] band_decision)
<float price = {8.0}, float never = {1e9}>
{
    peak = Log(plan_peak)
    fine = Mul(overdraft, price)
    cost = Add(peak, fine)
    is_legal = Cast<to = 9>(mask)
    legal = Where(is_legal, cost, never)
    cheapest = ArgMin<axis = 1, keepdims = 0>(legal)
    is_plan = Cast<to = 9>(asks_plan)
    band_decision = Where(is_plan, cheapest, band_default)
}"""
CLANG_SEARCH = "-search=12"


def nnc(*words: object) -> Any:
    return json.loads(clang.run("nnc", *words, "-json"))


def summary(ratios: Sequence[float]) -> list[str]:
    logarithms = [math.log(ratio) for ratio in ratios]
    mean, reach = fmean(logarithms), scipy.stats.t.ppf(0.975, len(ratios) - 1) * stdev(logarithms) / len(ratios) ** 0.5
    interval = f"{math.exp(mean - reach):.3f} to {math.exp(mean + reach):.3f}"
    return [f"{math.exp(mean):.3f}", interval, f"{min(ratios):.3f}", f"{max(ratios):.3f}"]


def seconds_to_compile(models: Sequence[Path], flags: Sequence[str]) -> str:
    """With the kernels in the cache, all of the time goes to loading and deciding."""
    return f"{median(min(nnc(model, *flags)['seconds'] for _ in range(3)) for model in models):.2f} s"


def contenders(objective: str, work: Path) -> dict[str, str]:
    if objective != "memory":
        return {"built-in policy": "release"} if (suite.ROOT / "policies" / objective).is_dir() else {}
    onnx.save(onnx.parser.parse_model(PRICED_PLAN), work / "rule.onnx")
    nnc("demo", "-o", work / "demo")
    return {"priced rule": str(work / "rule.onnx"), "the demo's policy": str(work / "demo" / "policy")}


def measure_models(objective: str, work: Path, search: str, table: Table) -> None:
    (flags, metric), models = OBJECTIVES[objective], frozen.model_files()
    table.row(objective, "heuristic", "1", "", "", "", seconds_to_compile(models, flags))
    for name, contender in contenders(objective, work).items():
        ratios = [module[metric]["ratio"] for module in nnc("ab", "default", contender, *models, *flags)["modules"]]
        advice = ["-advisor=development", f"-trained-model={contender}"]
        table.row(objective, name, *summary(ratios), seconds_to_compile(models, [*flags, *advice]))
    found = [nnc("tune", model, *flags, f"-budget={search}", "-o", work / "found.replay") for model in models]
    ratios = [tuning["comparison"][metric]["ratio"] if tuning["departures"] else 1 for tuning in found]
    table.row(objective, "search", *summary(ratios), search)


def measure_clang(work: Path, scratch: Path, table: Table) -> None:
    clang.run("go", "build", "-o", scratch, "./scripts/thresholds", cwd=suite.ROOT)
    os.environ["XDG_CACHE_HOME"] = str(scratch)  # so that no build is a rebuild
    rows = []
    for name, (library, options) in frozen.PROJECTS.items():
        build = clang.Build(name, clang.Project("C++", library, options), work, "clang-22")
        rows.append(clang.measure(build, ["sizes", "rule"], scratch, CLANG_SEARCH))
    names = {"rule, unchecked": "rule, unchecked", "policy, unchecked": "policy, unchecked"}
    for column, name in (names | {"policy": "nnc cc", "search": f"nnc cc {CLANG_SEARCH}"}).items():
        times = [row[f"{column} time"] for row in rows if f"{column} time" in row]
        time = f"{median(times):.1f} compilations" if times else ""
        table.row("clang", name, *summary([row[column] for row in rows]), time)


def main() -> None:
    every = [*OBJECTIVES, "clang"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("work", type=Path, help="keeps the sources and the builds")
    parser.add_argument("--objectives", nargs="+", choices=every, default=every)
    parser.add_argument("--search", default="30s", help="search time for each model")
    options = parser.parse_args()
    table = Table("Objective", "Who decides", "Ratio", "95% interval", "Best", "Worst", "Time to decide")
    with tempfile.TemporaryDirectory() as scratch:
        engines.build_nnc(scratch)
        for objective in options.objectives:
            if objective == "clang":
                measure_clang(options.work.resolve(), Path(scratch), table)
            else:
                measure_models(objective, Path(scratch), options.search, table)


if __name__ == "__main__":
    main()

"""Builds projects that no policy was trained or chosen on, plainly and under `nnc cc`, and compares the linked sizes.

Each library is linked into a program that uses all that it exports. Needs clang, lld, CMake, make and apt-get.
"""

from __future__ import annotations

import argparse
import json
import os
import re
import resource
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

import engines
import suite
from tables import Table

sys.path.append(str(suite.ROOT / "scripts"))
from train_clang_policy import apt_options, fetch, program_flags


@dataclass(frozen=True)
class Project:
    language: str
    library: str  # CMake's target
    options: str = ""


# Debian's source packages.
PROJECTS = {
    "benchmark": Project(
        "C++",
        "benchmark",
        "-DBENCHMARK_ENABLE_GTEST_TESTS=OFF -DGENERIC_LIB_VERSION=1 -DGENERIC_LIB_SOVERSION=1",
    ),
    "cpputest": Project("C++", "CppUTest", "-DEXTENSIONS=OFF -DWERROR=OFF"),
    "geographiclib": Project("C++", "GeographicLib_STATIC", "-DCONVERT_WARNINGS_TO_ERRORS=OFF"),
    "gflags": Project("C++", "gflags_static", "-DBUILD_TESTING=ON -DBUILD_CONFIG_TESTS=OFF -DBUILD_NC_TESTS=OFF"),
    "google-glog": Project("C++", "glogbase", "-DWITH_GFLAGS=OFF -DWITH_GTEST=OFF -DWITH_UNWIND=OFF"),
    "log4cplus": Project("C++", "log4cplusS", "-DWITH_UNIT_TESTS=OFF -DLOG4CPLUS_BUILD_LOGGINGSERVER=OFF"),
    "tinyobjloader": Project("C++", "tinyobjloader"),
    "unittest++": Project("C++", "UnitTest++", "-DUTPP_AMPLIFY_WARNINGS=OFF"),
    "cmark": Project("C", "cmark_static", "-DCMARK_SHARED=OFF"),
    "json-c": Project("C", "json-c", "-DDISABLE_WERROR=ON"),
    "libyaml": Project("C", "yaml"),
    "utf8proc": Project("C", "utf8proc"),
}
FLAGS = "-Oz -w -DNDEBUG -ffunction-sections -fdata-sections"
NO_UNWINDING = ["-fno-exceptions", "-fno-asynchronous-unwind-tables"]
SEARCH = "-search=2"


def run(*command: object, cwd: Path | str | None = None) -> str:
    result = subprocess.run([str(word) for word in command], cwd=cwd, capture_output=True, text=True, errors="replace")
    if result.returncode:
        raise RuntimeError(f"{shlex.join(map(str, command))[:300]}\n{result.stdout[-1500:]}{result.stderr[-1500:]}")
    return result.stdout


def processor_seconds(work: Callable[[], object]) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    work()
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


class Build:
    """A project that CMake has configured."""

    def __init__(self, name: str, project: Project, work: Path, clang: str) -> None:
        self.clang, self.folder = clang, work / "builds" / name
        self.linker = clang.replace("clang", "clang++")
        if not (self.folder / "Makefile").exists():
            settings = {"C_COMPILER": clang, "CXX_COMPILER": self.linker, "BUILD_TYPE": "MinSizeRel"}
            settings |= {"C_FLAGS_MINSIZEREL": FLAGS, "CXX_FLAGS_MINSIZEREL": FLAGS, "EXPORT_COMPILE_COMMANDS": "ON"}
            flags = [f"-DCMAKE_{key}={value}" for key, value in settings.items()]
            source = fetch(work, name, apt_options(work))
            run("cmake", "-S", source, "-B", self.folder, "-DBUILD_SHARED_LIBS=OFF", *flags, *project.options.split())
        database = json.loads((self.folder / "compile_commands.json").read_text())
        self.entries = [entry for entry in database if f"CMakeFiles/{project.library}.dir/" in entry["command"]]
        if not self.entries:
            raise RuntimeError(f"{name} has no target {project.library}")

    def objects(self, variant: str) -> list[Path]:
        (self.folder / "variants" / variant).mkdir(parents=True, exist_ok=True)
        return [self.folder / "variants" / variant / f"{number}.o" for number in range(len(self.entries))]

    def compile(self, variant: str, launcher: Sequence[str] = (), flags: Sequence[str] = ()) -> float:
        def one(entry: dict[str, str], path: Path) -> None:
            run(*launcher, *shlex.split(entry["command"]), "-Oz", *flags, "-o", path, cwd=entry["directory"])

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            return processor_seconds(lambda: list(pool.map(one, self.entries, self.objects(variant))))

    def size(self, variant: str, launcher: Sequence[str] = (), flags: Sequence[str] = ()) -> int:
        objects = self.objects(variant)
        program = objects[0].with_name("program")
        run(*launcher, self.linker, "-Oz", "-s", *flags, *program_flags(self.clang, objects), "-o", program)
        return int(run("size", program).split()[6])

    def test(self, variant: str) -> tuple[set[str], int]:
        """Runs the project's own tests on a variant's objects. Returns those that fail, and how many ran."""
        places = [Path(e["directory"], re.findall(r" -o (\S+)", e["command"])[0]) for e in self.entries]
        for source, place in zip(self.objects(variant), places, strict=True):
            place.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, place)
        run("make", "-C", self.folder, f"-j{os.cpu_count()}")
        assert [place.read_bytes() for place in places] == [path.read_bytes() for path in self.objects(variant)]
        command = ["ctest", "--test-dir", str(self.folder), "--timeout", "20", "-j8"]
        printed = subprocess.run(command, capture_output=True, text=True).stdout
        results = re.findall(r"Test +#\d+: (\S+) [ .]*(\S+)", printed)
        return {name for name, verdict in results if verdict != "Passed"}, len(results)


def under_rule(build: Build, scratch: Path) -> tuple[float, float]:
    """The ratios under the hand rule and under the policy, on the corpus and with every object kept."""
    database, corpus = scratch / "compile_commands.json", scratch / build.folder.name
    database.write_text(json.dumps(build.entries))
    run("nnc", "corpus", "extract", database, "-o", corpus)
    rule, policy = run(scratch / "thresholds", "measure", corpus).split()
    return float(rule), float(policy)


def measure(build: Build, parts: Sequence[str], scratch: Path, search: str = SEARCH) -> dict[str, float]:
    row, advised = {}, ["nnc", "cc"]
    if "sizes" in parts:
        seconds, size = build.compile("plain"), build.size("plain")
        for variant, flags in ("policy", []), ("search", [search]):
            row[f"{variant} time"] = build.compile(variant, [*advised, *flags]) / seconds
            row[variant] = build.size(variant) / size
    if "rule" in parts:
        row["rule, unchecked"], row["policy, unchecked"] = under_rule(build, scratch)
    if "unwinding" in parts:
        try:
            build.compile("bare", flags=NO_UNWINDING)
        except RuntimeError:  # it throws
            pass
        else:
            build.compile("bare policy", advised, NO_UNWINDING)
            row["no unwinding"] = build.size("bare policy") / build.size("bare")
    for mode in {"full", "thin"}.intersection(parts):
        flags = [f"-flto={mode}"]
        build.compile(mode, flags=flags)
        row[f"{mode} LTO"] = build.size(mode, advised, flags) / build.size(mode, flags=flags)
    if "tests" in parts:
        try:
            plain = build.test("plain")
        except RuntimeError as error:
            print(f"{build.folder.name}'s tests break under plain clang: {error}", file=sys.stderr)
            return row
        searched = build.test("search")
        if searched[0] - plain[0]:
            sys.exit(f"WRONG RESULT: {build.folder.name} now fails {searched[0] - plain[0]}")
        if not searched[1]:
            return row
        row["tests passed"], row["tests that always fail"] = searched[1] - len(searched[0]), len(plain[0])
    return dict(sorted(row.items()))


def main() -> None:
    every = ["sizes", "rule", "unwinding", "full", "thin", "tests"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="keeps the sources and the builds")
    parser.add_argument("projects", nargs="*", default=list(PROJECTS), metavar="PROJECT")
    parser.add_argument("--parts", nargs="*", choices=every, default=every)
    parser.add_argument("--clang", default="clang-22")
    options = parser.parse_args()
    rows: dict[str, dict[str, float]] = {}
    with tempfile.TemporaryDirectory() as scratch:
        engines.build_nnc(scratch)
        run("go", "build", "-o", scratch, "./scripts/thresholds", cwd=suite.ROOT)
        os.environ["XDG_CACHE_HOME"] = scratch  # so that no build is a rebuild
        for name in options.projects:
            build = Build(name, PROJECTS[name], options.work.resolve(), options.clang)
            rows[name] = measure(build, options.parts, Path(scratch))
            print(name, rows[name], file=sys.stderr, flush=True)
    columns = sorted({column for row in rows.values() for column in row})
    for language in "C++", "C":
        own = [row for name, row in rows.items() if name in PROJECTS and PROJECTS[name].language == language]
        ratios = {column: [row[column] for row in own if column in row] for column in columns if "tests" not in column}
        rows[f"Geometric mean, {language}"] = {column: geometric_mean(x) for column, x in ratios.items() if x}
    table = Table("Project", *columns)
    for name, row in rows.items():
        cells = (f"{row[column]:.4g}" if column in row else "" for column in columns)
        table.row(name, *cells, growth=row.get("policy", 1) <= 1 and row.get("search", 1) <= 1)
    sys.exit(table.misses > 0)


if __name__ == "__main__":
    main()

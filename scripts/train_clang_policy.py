#!/usr/bin/env python3
"""Train the clang policy on Debian source packages, and validate it on others.

    scripts/train_clang_policy.py WORK -o policies/clang && go generate ./internal/release

Needs nnc, Go, apt-get, and clang with the lld and llvm-nm of its release, which on Debian are in clang-22, lld-22 and
llvm-22. It does not need root. Sources and corpora stay in WORK, and a second run reuses them.
"""

import argparse
import json
import random
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from policy_settings import settings


class Project(NamedTuple):
    """How to compile a source package without configuring it."""

    sources: str  # glob patterns
    flags: str = ""
    generated: str = ""  # a header that Debian's build writes; an empty one will do


TRAINING = {
    # C
    "zlib": Project("*.c", "-DHAVE_UNISTD_H"),
    "bzip2": Project("*.c"),
    "cjson": Project("cJSON*.c"),
    "libwebp": Project("src/dec/*.c src/utils/*.c src/mux/*.c", "-I."),
    # C++ in the style of C
    "double-conversion": Project("double-conversion/*.cc"),
    "pugixml": Project("src/*.cpp"),
    "box2d": Project("src/**/*.cpp", "-Iinclude -Isrc"),
    "graphite2": Project("src/*.cpp", "-Iinclude -Isrc -DGRAPHITE2_NTRACING -fno-exceptions -fno-rtti"),
    "soundtouch": Project("source/SoundTouch/*.cpp", "-Iinclude"),
    "tinyxml": Project("tiny*.cpp"),
    "bullet": Project("src/LinearMath/*.cpp src/BulletCollision/Collision[DS]*/*.cpp", "-Isrc"),
    "harfbuzz": Project("src/hb-b*.cc src/hb-[ms][ae][pt].cc src/hb-ot-shaper-*.cc", "-fno-exceptions -fno-rtti"),
    "minisat2": Project("minisat/*/*.cc", "-I. -Wno-reserved-user-defined-literal -D__STDC_FORMAT_MACROS"),
    # C++ on the standard library
    "cadical": Project("src/[a-l]*.cpp", "-DNBUILD"),
    "muparserx": Project("parser/*.cpp"),
    "taglib": Project("taglib/toolkit/*.cpp", "-Itaglib -Itaglib/toolkit -I3rdparty", "taglib/taglib_config.h"),
    "cppunit": Project(
        "src/cppunit/[AC-EM-TX]*.cpp",
        "-Iinclude -DCPPUNIT_HAVE_SSTREAM -DCPPUNIT_HAVE_NAMESPACES",
        "include/cppunit/config-auto.h",
    ),
    "libpolyclipping": Project("cpp/clipper.cpp"),
    "ninja-build": Project("src/*.cc"),
    "re2": Project("re2/*.cc util/*.cc", "-I."),
    "muparser": Project("src/*.cpp", "-Iinclude"),
    "hunspell": Project("src/hunspell/*.cxx src/parsers/*.cxx", "-Isrc/hunspell"),
    "woff2": Project("src/*.cc", "-Iinclude -fno-exceptions"),
    "protobuf": Project("src/google/protobuf/io/*.cc src/google/protobuf/stubs/*.cc", "-Isrc -DHAVE_PTHREAD"),
    "libconfig": Project("lib/*.c lib/*.c++", "-Ilib"),
    "flatbuffers": Project("src/*.cpp", "-Iinclude"),
    "jsonnet": Project("core/*.cpp", "-Iinclude -Ithird_party/md5"),
    "glslang": Project("SPIRV/*.cpp glslang/MachineIndependent/preprocessor/*.cpp", "-I. -fno-exceptions -fno-rtti"),
}
# So that no project outweighs the others, and no one compilation holds up an iteration.
MOST_SOURCES, LARGEST_SOURCE = 20, 60_000
# Some sources of each of these are also joined by LTO, into one more module.
JOINED = "box2d cadical hunspell libwebp minisat2 muparser muparserx ninja-build protobuf re2 woff2".split()
MOST_JOINED = 6
VALIDATION = {
    "leveldb": Project("db/*.cc table/*.cc util/*.cc", "-I. -Iinclude -DLEVELDB_PLATFORM_POSIX"),
    "yaml-cpp": Project("src/*.cpp", "-Iinclude"),
    "tinyxml2": Project("tinyxml2.cpp"),
    "libjsoncpp": Project("src/lib_json/*.cpp", "-Iinclude"),
    "lua5.4": Project("src/*.c", '-DLUA_USE_LINUX -DDEB_HOST_MULTIARCH=""', "src/lua5.4-deb-multiarch.h"),
    "lz4": Project("lib/*.c"),
}
MIRROR, SUITE = "http://deb.debian.org/debian", "bookworm"
NOT_LIBRARY = ("test", "bench", "fuzz", "win32", "windows", "msvc", ".in.", "browse")


def run(*command: object, cwd: Path | None = None) -> None:
    subprocess.run([str(word) for word in command], cwd=cwd, check=True)


def apt_options(work: Path, mirror: str = MIRROR, suite: str = SUITE) -> list[str]:
    """Give apt a state folder of its own, which lists source packages."""
    state = work / "apt"
    (state / "lists" / "partial").mkdir(parents=True, exist_ok=True)
    sources = state / "sources.list"
    options = [
        f"-oDir::Etc::SourceList={sources}",
        "-oDir::Etc::SourceParts=-",
        f"-oDir::State::Lists={state / 'lists'}",
        f"-oDir::Cache={state}",
    ]
    if not any((state / "lists").glob("*Sources*")):
        sources.write_text(f"deb-src {mirror} {suite} main\n")
        run("apt-get", "-qq", *options, "update")
    return options


def fetch(work: Path, name: str, apt: list[str]) -> Path:
    download = work / "sources" / name
    download.mkdir(parents=True, exist_ok=True)
    run("apt-get", "-qq", *apt, "source", "--only-source", name, cwd=download)
    return next(path for path in download.iterdir() if path.is_dir())


def make_corpus(work: Path, name: str, clang: str, apt: list[str]) -> Path:
    corpus = work / "corpora" / name
    if (corpus / "corpus_description.json").exists():
        return corpus
    root = fetch(work, name, apt)
    project = (TRAINING | VALIDATION)[name]
    if project.generated:
        (root / project.generated).touch()
    files = sorted(str(path.relative_to(root)) for pattern in project.sources.split() for path in root.glob(pattern))
    files = [file for file in files if not any(word in file.lower() for word in NOT_LIBRARY)]
    if name in TRAINING and len(files) > 1:
        files = [file for file in files if (root / file).stat().st_size <= LARGEST_SOURCE]
        files = random.Random(name).sample(files, min(len(files), MOST_SOURCES))
    database = root.parent / "compile_commands.json"
    commands = [
        {
            "directory": str(root),
            "file": file,
            "arguments": [clang, "-Oz", "-DNDEBUG", *project.flags.split(), "-c", file],
        }
        for file in files
    ]
    database.write_text(json.dumps(commands))
    run("nnc", "corpus", "extract", database, "-o", corpus)
    return corpus


def make_joined_corpus(work: Path, name: str, clang: str) -> Path:
    """Its one module is what the advised round of a full-LTO link starts from."""
    corpus = work / "corpora" / f"{name}-lto"
    description = corpus / "corpus_description.json"
    if description.exists():
        return corpus
    commands = json.loads((work / "sources" / name / "compile_commands.json").read_text())[:MOST_JOINED]
    with tempfile.TemporaryDirectory() as scratch:
        objects = [Path(scratch, f"{number}.o") for number in range(len(commands))]
        for command, path in zip(commands, objects, strict=True):
            run(*command["arguments"], "-w", "-flto", "-o", path, cwd=command["directory"])
        run(clang, "-Oz", "-flto", *program_flags(clang, objects), "-Wl,--save-temps", "-o", Path(scratch, "joined"))
        corpus.mkdir(exist_ok=True)
        shutil.copy(Path(scratch, "joined.0.5.precodegen.bc"), corpus / "joined.bc")
    flags = ["-Oz", "-ffunction-sections", "-fdata-sections"]
    description.write_text(json.dumps({"modules": ["joined"], "global_command_override": flags, "nnc_clang": clang}))
    return corpus


def program_flags(clang: str, objects: list[Path]) -> list[str]:
    """Links a program that uses all that the objects export, whatever libraries they lack."""
    nm = subprocess.check_output([clang, "-print-prog-name=llvm-nm"], text=True).strip()
    lines = subprocess.check_output([nm, "--defined-only", "--extern-only", *objects], text=True).splitlines()
    symbols = sorted({words[2] for words in map(str.split, lines) if len(words) == 3 and words[1] in "TDBR"})
    roots = objects[0].with_name("roots")
    roots.write_text("".join(f"-Wl,-u,{symbol}\n" for symbol in symbols))
    options = "-Wl,--gc-sections,--icf=all,-z,muldefs,--unresolved-symbols=ignore-all"
    return ["-fuse-ld=lld", options, f"@{roots}", *map(str, objects)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("-o", "--output", type=Path, help="the policy to write; without it, only make the corpora")
    parser.add_argument("--iterations", type=int, help="default: as in policies/clang.flags")
    parser.add_argument("--clang", default="clang-22")
    parser.add_argument("--train-on", nargs="*", choices=TRAINING, default=list(TRAINING))
    parser.add_argument("--measure-on", nargs="*", choices=VALIDATION, default=list(VALIDATION))
    parser.add_argument("--mirror", default=MIRROR)
    parser.add_argument("--suite", default=SUITE)
    args = parser.parse_args()

    work = args.work.resolve()
    apt = apt_options(work, args.mirror, args.suite)
    training = []
    for name in args.train_on:
        try:
            training.append(make_corpus(work, name, args.clang, apt))
            if name in JOINED:
                training.append(make_joined_corpus(work, name, args.clang))
        except subprocess.CalledProcessError as error:  # going on would make another policy than the one asked for
            sys.exit(f"{name}: {error.cmd[0]} failed. Mend that and run again, or leave {name} out of --train-on.")
    validation = [make_corpus(work, name, args.clang, apt) for name in args.measure_on]
    if args.output:
        start = work / "thresholds"
        if not start.exists():
            run("go", "run", "./thresholds", "clone", start, *training, cwd=Path(__file__).parent)
        flags = settings("clang", start=start, iterations=args.iterations)
        run("nnc", "train", *training, "-o", args.output, *flags.values(), "-resume")
        for corpus in validation:
            run("nnc", "ab", "default", args.output, corpus)


if __name__ == "__main__":
    main()

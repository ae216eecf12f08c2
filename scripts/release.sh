#!/usr/bin/env bash
# Writes DIR/nnc-VERSION-linux-ARCH.tar.gz, with the programs, the manual and the licences, and prints its path.
# VERSION is the commit's tag. GOARCH picks another architecture, and further arguments go to go build.
set -euo pipefail
(($# > 0)) && [[ $1 != -* ]] || { echo "usage: $0 DIR [GO_BUILD_FLAGS...]" >&2; exit 2; }
mkdir -p "$1"
out=$(realpath "$1")
cd "$(dirname "$0")/.."

# Without cgo, the programs ask for no particular version of the C library.
export CGO_ENABLED=${CGO_ENABLED:-0}
name=nnc-$(git describe --tags --always --dirty)-linux-$(go env GOARCH)
stage=$(mktemp -d -p "$out")
trap 'rm -rf "$stage"' EXIT

go build -trimpath -buildvcs=true "${@:2}" -o "$stage/$name/bin/" ./cmd/...
git archive HEAD README.md CHANGELOG.md CONTRIBUTING.md LICENSE docs examples | tar -x -C "$stage/$name"
modules='{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}'
go list -deps -f "$modules" ./cmd/... | sort -u | while read -r module dir; do
  find "$dir" -maxdepth 1 -type f -iregex '.*/\(licen[cs]e\|copying\|notice\)[^/]*' \
    -exec install -D -m 644 -t "$stage/$name/licenses/$module" {} +
done

tar -czf "$stage/archive" -C "$stage" --owner=0 --group=0 "$name"
mv "$stage/archive" "$out/$name.tar.gz"
echo "$out/$name.tar.gz"

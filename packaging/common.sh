# shellcheck shell=bash disable=SC2034
# What each packing script starts with. It reads their argument and DRIFTGATE, and sets:
#   root      the checkout
#   out       the folder for the packages
#   work      a folder that is deleted at the end
#   binary    the program, without its symbols
#   version   the program's version
#   licenses  the files that go with every copy of the program
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
mkdir -p "${1:-$root/target/dist}"
out=$(cd "${1:-$root/target/dist}" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

case $OSTYPE in
  msys* | cygwin*) binary=$work/driftgate.exe ;;
  *) binary=$work/driftgate ;;
esac
[ -n "${DRIFTGATE:-}" ] || cargo build --release --locked --manifest-path "$root/Cargo.toml"
cp "${DRIFTGATE:-${CARGO_TARGET_DIR:-$root/target}/release/${binary##*/}}" "$binary"
# On Windows the symbols are in a file of their own.
[[ $binary == *.exe ]] || strip "$binary"

driftgate() { env -i HOME="$work" "$binary" "$@"; }
version=$(driftgate --version | cut -d' ' -f2)
licenses=("$root/LICENSE" "$root/analysis/src/prices/LICENSE.genai-prices")

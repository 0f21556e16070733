#!/usr/bin/env bash
# Runs the bindings' proofs, the generator's and core's suite on linux/arm64 under qemu and on windows/amd64 under wine, and compiles
# for the platforms that have no driver. Arguments choose among the tests of this folder, as in: run.sh -run /windows -v
set -euo pipefail
cd "$(dirname "$0")/../.."

cache=${CUDAGEN_FIXTURES:-${XDG_CACHE_HOME:-$HOME/.cache}/cudagen-test}
export CUDAGEN_CROSS=1 WINEPREFIX=$cache/wine WINEDEBUG=-all,err+virtual WINEDLLOVERRIDES='mscoree,mshtml='

# have reports whether its tools are installed. Their absence is a failure when CI=true.
have() {
	for tool; do
		command -v "$tool" >/dev/null && continue
		echo "$tool is not installed, so the tests that need it do not run" >&2
		[ "${CI:-}" != true ] || exit 1
		return 1
	done
}

# Wine needs its preloader (Debian's wine64-preloader). Without it, about one start in 3,000 finds the heap where Windows has a page of its own.
if have wine x86_64-w64-mingw32-gcc; then
	# One server lasts through all tests, since a program that starts while one is ending fails. Wine's services start here too,
	# or they would keep the output of a test's program open.
	mkdir -p "$WINEPREFIX"
	wineserver --kill || true
	wineserver --persistent 2>/dev/null
	trap 'wineserver --kill' EXIT
	wine wineboot --init &>"$WINEPREFIX/boot.log" || { cat "$WINEPREFIX/boot.log"; exit 1; }
	# Go's runtime needs this library, which wine 8.0 lacks.
	random=$WINEPREFIX/drive_c/windows/system32/bcryptprimitives.dll
	[ -e "$random" ] || x86_64-w64-mingw32-gcc -shared -o "$random" tests/cross/testdata/bcryptprimitives.c -ladvapi32
fi

go test -count=1 -timeout 30m ./tests/cross/ "$@"
[ $# -gt 0 ] || go test -count=1 ./tests/generate -run 'Review|Returned' -skip /linux-amd64

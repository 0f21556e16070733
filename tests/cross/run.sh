#!/usr/bin/env bash
# Runs the bindings' proofs and core's suite on linux/arm64 under qemu and on windows/amd64 under wine, and compiles
# for the platforms that have no driver. Arguments go to the first `go test`, as in: run.sh -run Windows -v
set -euo pipefail
cd "$(dirname "$0")/../.."

cache=${CUDAGEN_FIXTURES:-${XDG_CACHE_HOME:-$HOME/.cache}/cudagen-test}
export CUDAGEN_CROSS=1 WINEPREFIX=$cache/wine WINEDEBUG=-all WINEDLLOVERRIDES='mscoree,mshtml='

# have reports whether its tools are installed. Their absence is a failure when CI=true.
have() {
	for tool; do
		command -v "$tool" >/dev/null && continue
		echo "$tool is not installed, so the tests that need it do not run" >&2
		[ "${CI:-}" != true ] || exit 1
		return 1
	done
}

random=$WINEPREFIX/drive_c/windows/system32/bcryptprimitives.dll
if have wine x86_64-w64-mingw32-gcc && [ ! -e "$random" ]; then
	mkdir -p "$WINEPREFIX"
	wine wineboot --init
	# Go's runtime needs this library, which wine 8.0 lacks.
	[ -e "$random" ] || x86_64-w64-mingw32-gcc -shared -o "$random" tests/cross/testdata/bcryptprimitives.c -ladvapi32
fi

go test -count=1 -timeout 30m ./tests/cross/ "$@"

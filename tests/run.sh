#!/bin/sh
# Runs every test that needs no GPU, and then names those that were skipped for want of something. Arguments go to `go test`.
set -eu
cd "$(dirname "$0")/.."
tests/fixture/install.sh
CUDAGEN_SKIPS=$(mktemp)
export CUDAGEN_SKIPS
trap 'rm -f "$CUDAGEN_SKIPS"' EXIT

status=0
go test -timeout 30m "$@" ./... || status=$?
sort -u "$CUDAGEN_SKIPS" | awk -F '\t' '$1 != why { why = $1; print "\nSKIPPED, because " why ":" } { print "  " $2 }'
exit $status

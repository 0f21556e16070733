#!/bin/sh
# Checks core on this machine's GPU. `make gpu` puts it beside the programs that it runs.
set -eu
cd "$(dirname "$0")"
export CUDAGEN_GPU=1

for example in examples/*; do
	case $example in examples/search | examples/tutorial) continue ;; esac # servers, which their tests run
	echo "== $example"
	"$example"
done
echo "== libraries"
./libraries.test
./checks.test
./userlibrary
./shapes gpu
echo "== collective"
./collective.test -test.parallel 4
echo "== blas"
./blas.test
./search.test
echo "== algo"
./algo.test
echo "== typed kernels"
./kernels-12.9.test
./texture.test
echo "== kernels in Go"
./device.test
./picture.test
./tutorial.test
compute-sanitizer --tool memcheck --report-api-errors no --error-exitcode 1 ./device.test -test.run 'WrongIndex|NoBarrier|Struct'
seq 0 15 | xargs -P 16 -I PART ./gokernels.test -test.run Translation -saved programs.gz -shard PART/16
echo "== doctor and metrics"
./cudagen doctor
./metrics.test
echo "== timeline"
./timeline.test
echo "== PyTorch and CuPy"
./dlpack.test -test.skip CAgrees # which compiles against DLPack's header
./python.test -example python
echo "== coretest"
./coretest.test
echo "== suite"
./suite.test -soak 10000000
echo "== under memcheck"
for example in analytics cpp overlap vectoradd; do
	compute-sanitizer --error-exitcode 1 "examples/$example"
done
compute-sanitizer --error-exitcode 1 ./suite.test -test.run ModuleLoadsMachineCode
# Many tests make calls that are meant to fail, and two use an illegal address. Under the sanitizer kernels do not overlap,
# closing a stalled stream waits, and a stalled stream takes fewer launches.
compute-sanitizer --report-api-errors no --error-exitcode 1 ./suite.test \
	-test.skip 'IllegalAddress|AFaultNames|LaunchEarly|DeviceSyncWaitsForOpen|AWrappedStreamMay|FillAStalledStreamsQueue'

# Every target works on a fresh clone with Go, make and gcc.
.PHONY: generate test lint bench bench-search gpu

# The directives that run cudagen come last, since it needs generated/nvrtc. They run side by side from one build, where
# go generate would take them in turn and check the tool's sources again for each.
# Kernels are compiled by one release of NVRTC, which `make test` installs, and stay as they are without it.
NVRTC = $(or $(CUDAGEN_FIXTURES),$(or $(XDG_CACHE_HOME),$(HOME)/.cache)/cudagen-test)/cuda-nvrtc-12.9.86/lib/libnvrtc.so.12
generate:
	go generate -skip 'go tool cudagen' ./...
	tool=$$(go tool -n cudagen) && grep -r --include='*.go' --exclude-dir=testdata '^//go:generate go tool cudagen' core internal examples tests | \
		{ [ -e "$(NVRTC)" ] && cat || grep -v 'cudagen kernels'; } | sed 's|/[^/]*://go:generate go tool cudagen| \&\& "$$CUDAGEN"|; s|^|cd |' | \
		tr '\n' '\0' | CUDAGEN="$$tool" CUDAGEN_NVRTC="$(NVRTC)" xargs -0 -n 1 -P 3 sh -c

# TESTFLAGS go to `go test`, as in: make test TESTFLAGS=-race
test:
	tests/run.sh $(TESTFLAGS)

# Each checkout has its own cache. A shared one keeps another checkout's paths, and once those are gone nothing is excluded.
lint:
	go vet ./...
	GOLANGCI_LINT_CACHE="$(CURDIR)/build/lint" golangci-lint run ./... ./tests/bindings/testdata/probe

# BENCHFLAGS go to the benchmark, which needs a GPU; -h lists them.
bench:
	go run ./tests/bench $(BENCHFLAGS)
	go run ./tests/bench/algo

# examples/search against the same service in PyTorch.
bench-search:
	go build -o build/search ./examples/search
	go run ./tests/bench/search -server build/search $(BENCHFLAGS)

# Programs for a GPU host that has no Go. Copy build/gpu there, and run its check.sh and bench.
gpu:
	rm -rf build/gpu
	CGO_ENABLED=0 go test -c -o build/gpu/suite.test ./tests/suite
	CGO_ENABLED=0 go build -o build/gpu/examples/ $(patsubst %/main.go,./%,$(wildcard examples/*/main.go))
	CGO_ENABLED=0 go test -c -o build/gpu/collective.test ./core/collective
	CGO_ENABLED=0 go test -c -o build/gpu/ ./core/blas ./core/algo ./examples/search ./examples/tutorial
	CGO_ENABLED=0 go build -o build/gpu/bench-algo ./tests/bench/algo
	CGO_ENABLED=0 go build -o build/gpu/bench-search ./tests/bench/search
	CGO_ENABLED=0 go test -c -o build/gpu/ ./core/coretest ./core/dlpack ./core/metrics ./core/texture ./core/timeline ./tests/python
	CGO_ENABLED=0 go build -o build/gpu/ ./cmd/cudagen
	go build -buildmode=c-shared -o build/gpu/python/libsquare.so ./examples/python
	cp examples/python/square.py build/gpu/python/
	go build -o build/gpu/bench ./tests/bench
	CGO_ENABLED=0 go test -c -o build/gpu/libraries.test ./tests/libraries
	CGO_ENABLED=0 go test -c -o build/gpu/checks.test ./tests/libraries/checks
	CGO_ENABLED=0 go build -o build/gpu/cost ./tests/libraries/cost
	go test -count=1 -run CuSOLVER ./tests/userlibrary -args -program $(CURDIR)/build/gpu/userlibrary
	go test -count=1 -run CuFile ./tests/userlibrary -args -shapes $(CURDIR)/build/gpu/shapes
	go test -count=1 -run OfTheirOwn/12.9 ./tests/kernels -args -keep $(CURDIR)/build/gpu
	CGO_ENABLED=0 go test -c -o build/gpu/ ./tests/gokernels ./tests/gokernels/device ./examples/picture
	go test -count=1 -timeout 30m -run Translation ./tests/gokernels -args -programs 2000 -seed 3 -statements 7 -save $(CURDIR)/build/gpu/programs.gz
	cp tests/suite/check.sh build/gpu/

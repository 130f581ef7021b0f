VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
PREFIX  ?= $(HOME)/.local
BINARY  := bin/cordon
ROWS    := .

# One set of flags for every build, test and check, so that they share one build cache.
export CGO_ENABLED := 0
export GOFLAGS     := $(GOFLAGS) -trimpath -buildvcs=false

GO_BUILD_CORDON := go build -tags prebuiltguest -ldflags '-s -w -X main.version=$(VERSION)'
IN_TESTBED      := bed=$$(scripts/testbed up) && eval "$$bed" &&

.PHONY: build install run test test-engines bench lint

build: guest-$(shell go env GOARCH)
	$(GO_BUILD_CORDON) -o '$(BINARY)' ./cmd/cordon

guest-%:
	GOOS=linux GOARCH=$* go build -ldflags '-s -w' -o internal/guestbin/prebuilt/$@ ./cmd/cordon-guest

install: build
	install -d '$(DESTDIR)$(PREFIX)/bin'
	install '$(BINARY)' '$(DESTDIR)$(PREFIX)/bin/cordon'

# Opens REPO, by default examples/countdown, in a throwaway box and runs CMD, by default its tests.
run:
	@$(IN_TESTBED) scripts/run

test:
	$(IN_TESTBED) go test -timeout 30m ./...

# ROWS is a regular expression for the benchmarks' names.
bench:
	$(IN_TESTBED) go test ./bench -run '^$$' -bench '$(ROWS)' -benchtime 1x -timeout 2h

lint:
	scripts/lint

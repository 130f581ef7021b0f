VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
PREFIX  ?= $(HOME)/.local
BINARY  := bin/cordon
GOARCH  := $(shell go env GOARCH)

GO_BUILD := CGO_ENABLED=0 go build -trimpath -buildvcs=false
TESTBED  := bed=$$(scripts/testbed up) && eval "$$bed" &&

.PHONY: build install run test lint

build: guest-$(GOARCH) ## Write bin/cordon
	$(GO_BUILD) -tags prebuiltguest -ldflags '-s -w -X main.version=$(VERSION)' -o $(BINARY) ./cmd/cordon

guest-%:
	GOOS=linux GOARCH=$* $(GO_BUILD) -ldflags '-s -w' -o internal/guestbin/prebuilt/$@ ./cmd/cordon-guest

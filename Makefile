VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null)
TOOLS := internal/rig/tools.sh
NODE := internal/rig/node.sh

export CGO_ENABLED := 0

.PHONY: build demo test lint bench tools docs clean

build: ## the stripped, static binary in bin/
	go build -trimpath -ldflags='-s -w -X github.com/tender-edge/tender/internal/version.stamped=$(VERSION)' -o bin/tender ./cmd/tender

demo: ## tender at work on a real control plane
	@$(TOOLS) etcd kube-apiserver
	@go run ./internal/demo

test: tools ## every test, on real parts
	go test -count=1 -timeout 18m -parallel 6 ./...
	@why=$$($(NODE) check) || echo "Left out: the tests on a real node (TestOnARealNode), since $$why."

lint: ## go vet and golangci-lint, on the tests too
	@$(TOOLS) golangci-lint
	go vet ./...
	.tools/bin/golangci-lint run ./...
	cd e2e/oracle && go vet ./... && ../../.tools/bin/golangci-lint run ./...

bench: tools ## the figures of docs/performance.md
	go test ./e2e -run '^$$' -bench . -benchtime 5x -timeout 30m

tools: ## the programs that the tests run, in .tools/
	@$(TOOLS) etcd kube-apiserver kubectl docker-registry cosign2 cosign3 oras crane
	@if $(NODE) check >/dev/null; then $(TOOLS) kube-controller-manager kube-scheduler kubelet node-runtime; fi
	go build -C e2e/oracle -o $(CURDIR)/.tools/bin/oracle .

docs: ## docs/commands.md, from the table of commands
	go test ./cmd/tender -run TestReference -update

clean:
	rm -rf bin dist .tools

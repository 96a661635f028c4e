VERSION ?= $(shell packaging/version.sh)
TOOLS := internal/testenv/tools.sh
NODE := internal/testenv/node.sh

export CGO_ENABLED := 0
# The compiler flags of packaging/dist, so that lint, tests and releases share one build cache.
export GOFLAGS += -trimpath -gcflags=all=-dwarf=false
# With -trimpath, two checkouts would share cached findings, whose paths lead into the other one.
export GOLANGCI_LINT_CACHE := $(CURDIR)/.tools/lint-cache

.PHONY: build dist demo demo-fleet sandbox unit test race oldest runtimes lint bench soak torture fuzz
.PHONY: programs system-packages tools cross docs clean

build: ## the stripped, static binary in bin/
	go build -ldflags='-s -w -X github.com/tender-edge/tender/internal/base/version.stamped=$(VERSION)' \
	  -o bin/tender ./cmd/tender

dist: ## the release files in dist/; HELM_FOR=linux_amd64 or HELM_FOR=none shortens the build of the image with Helm
	@$(TOOLS) nfpm
	go run ./packaging/dist -version $(VERSION) -helm '$(HELM_FOR)'

demo: ## tender at work on a real control plane
	@$(TOOLS) etcd kube-apiserver
	@go run ./e2e/demo

demo-fleet: ## changes that go through rings of twenty sites; it writes bin/fleet.html
	@$(TOOLS) etcd kube-apiserver
	@go run ./e2e/demo -fleet bin/fleet.html

sandbox: ## a shell with tender, kubectl, a control plane and a registry, for the tutorials
	@$(TOOLS) etcd kube-apiserver kubectl
	@go run ./e2e/sandbox

# These take about as much CPU as all other unit tests together. `make test` and plain `go test` run them.
EXHAUSTIVE := AKeptValueNeverGoesToAnotherOwner|AHaltAndAPushInEveryOrder|Limits

# With only Go on the PATH, a test that runs a program without asking testenv for it fails here.
unit: ## the tests that need no outside program and no root
	PATH="$$(go env GOROOT)/bin" GOGC=400 go test -short -vet=off -skip '^Test($(EXHAUSTIVE))$$' ./...

test: tools cross ## every test, on real parts
	go test -count=1 -vet=off -timeout 25m -parallel 6 ./...
	go test -C e2e/oracle -count=1 -vet=off ./...

# These are about the released files, or need the node's own Kubernetes.
ON_A_NODE := OnARealNode
OF_THE_RELEASE := TwoBuilds|ForMacOS|EachArchitecture|TheImage|ThePackages|$(ON_A_NODE)|StaysSmall|Promises

race: tools ## the other tests, and the daemon in them, with the race detector
	CGO_ENABLED=1 go test -race -count=1 -vet=off -timeout 1h -parallel 4 -skip '$(OF_THE_RELEASE)' ./...

oldest: tools ## the same against the oldest Kubernetes that is supported
	@$(TOOLS) kube-apiserver-oldest
	TESTENV_APISERVER=kube-apiserver-oldest \
	  go test -count=1 -vet=off -timeout 1h -parallel 6 -skip '$(OF_THE_RELEASE)' ./...

# Debian 13 has containerd 1.7, and testing has 2.x. `make test` runs the machine's own.
SUITES ?= trixie testing

runtimes: programs ## the tests on a real node, with the containerd of other Debian SUITES; as root
	@$(TOOLS) $(SUITES:%=containerd-%)
	@set -e; for suite in $(SUITES); do \
	  .tools/containerd/$$suite/usr/bin/containerd --version; \
	  CI=true TESTENV_CONTAINERD=$$suite \
	    go test ./e2e -count=1 -vet=off -timeout 30m -parallel 6 -run '$(ON_A_NODE)'; done

lint: ## go vet, golangci-lint and the rule of one statement a line, on the tests too
	@$(TOOLS) golangci-lint
	go vet ./...
	go test -count=1 ./internal -run '^TestEachLineHasOneStatement$$'
	.tools/bin/golangci-lint run ./...
	.tools/bin/golangci-lint run --build-tags torture ./internal/base/failpoint
	cd e2e/oracle && go vet ./... && ../../.tools/bin/golangci-lint run ./...

bench: tools ## the tables of docs/reference/performance.md; FLUX_DIR adds Flux
	go build -C e2e/oracle -o $(CURDIR)/.tools/bin/floor ./floor
	go test ./e2e -run '^$$' -bench 'Peers/^(100|1000)$$' -benchtime 3x -timeout 1h
	go test ./e2e -run '^$$' -bench 'Check|Fleet' -benchtime 3x -timeout 1h
	go test ./e2e -run '^$$' -bench 'OfflineImport|Prune|Plan' -benchtime 1x -timeout 1h
	go test ./e2e -run '^$$' -bench 'Peers/^10000$$' -benchtime 1x -timeout 1h

soak: tools ## twenty minutes of churn and new revisions
	go test ./e2e -run '^$$' -bench Soak -benchtime 1x -timeout 1h

torture: tools ## 500 kills and power cuts, as root; ROUNDS and SEED vary it
	CI=true go test ./e2e -count=1 -run '^TestTorture' -v -timeout 2h -rounds $(or $(ROUNDS),500) -seed $(or $(SEED),1)

fuzz: ## each fuzz test for FUZZTIME, such as 10m, or else 100,000 inputs
	@grep -rHoE '^func Fuzz\w+' --include='*_test.go' --exclude-dir=.tools . | while IFS=': ' read -r file _ name; do \
	  go test "$$(dirname $$file)" -run '^$$' -fuzz "^$$name$$" -fuzzminimizetime 2s \
	    -fuzztime $(or $(FUZZTIME),100000x) || exit 1; done

# Only CI installs system packages unasked. Elsewhere the tests that lack them are left out, and say so.
programs: $(if $(CI),system-packages) ## the outside programs that the tests run, in .tools/
	@$(TOOLS) etcd kube-apiserver kubectl docker-registry cosign2 cosign3 oras crane helm helm3 kustomize sops \
	  age-keygen nfpm promtool qemu-aarch64 qemu-arm chromedriver
	@if why=$$($(NODE) check); then $(TOOLS) kube-controller-manager kube-scheduler kubelet debian; \
	  else echo "The tests on a real node are left out: a node $$why."; fi

system-packages: ## what the node, package and browser tests need from apt; as root, and it asks first
	@internal/testenv/system-packages.sh install

tools: programs ## those, and the one that applies as cli-utils does
	go build -C e2e/oracle -o $(CURDIR)/.tools/bin/oracle .

cross: ## compile for Arm and macOS, so that the tests of a release do not wait for that
	GOARCH=arm64 go build -o /dev/null ./cmd/tender
	GOARCH=arm GOARM=7 go build -o /dev/null ./cmd/tender
	GOOS=darwin GOARCH=arm64 go build -o /dev/null ./cmd/tender

docs: tools ## docs/reference/commands.md, the config's schema, and what is newly promised
	go test ./cmd/tender -run TestReference -update
	go test ./internal/site/config -run TestSchemaIsCurrent -update
	go test ./e2e -run TestPromisesAreKept -promise

clean:
	rm -rf bin dist .tools

# Tools are installed outside the checkout, so that all checkouts share them.
PERCH_TOOLS ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/perch/tools
export PERCH_TOOLS

LINTER_VERSION := 2.12.2
LINTER_PREFIX := $(PERCH_TOOLS)/golangci-lint-$(LINTER_VERSION)
LINTER := $(LINTER_PREFIX)/bin/golangci-lint
# The linter's cache names files by their paths, so one that another checkout has filled gives false reports.
export GOLANGCI_LINT_CACHE := $(CURDIR)/bin/.lint-cache

# Narrows test, lint and bench-go, as in: make test PACKAGES=./shared/...
PACKAGES ?= ./...

.PHONY: build agents dist test test-race test-localstack smoke lint generate test-infra lint-infra
.PHONY: bench bench-peers bench-scale bench-go check-bench chaos fuzz
.PHONY: tools emulator validators sshd bubblewrap kubernetes mcp browser

PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
RELEASE = $(shell sed -n 's/^const Release = "\(.*\)"/\1/p' shared/version/version.go)

build: agents
	go build -o bin/ ./cmd/perch

agents:
	for arch in amd64 arm64; do \
		CGO_ENABLED=0 GOOS=linux GOARCH=$$arch go build -trimpath -ldflags '-s -w' \
			-o bin/perch-agent-linux-$$arch ./cmd/perch-agent || exit; \
	done

dist: agents
	rm -rf dist
	set -e; for platform in $(PLATFORMS); do \
		os=$${platform%/*} arch=$${platform#*/}; name=perch-$(RELEASE)-$$os-$$arch; \
		CGO_ENABLED=0 GOOS=$$os GOARCH=$$arch go build -trimpath -ldflags '-s -w' -o dist/$$name/ ./cmd/perch; \
		cp -R bin/perch-agent-linux-* LICENSE README.md docs examples schemas dist/$$name; \
		tar -C dist -czf dist/$$name.tar.gz $$name; rm -r dist/$$name; \
	done
	cd dist && shasum -a 256 *.tar.gz > SHA256SUMS

# The race detector compiles everything a second time, which takes minutes for the clients of EC2, Kubernetes
# and the model providers. So the packages that link those are tested without it.
UNRACED := %/cmd/perch %/internal/dev %/functions/reconcile %/libraries %/ec2instance %/kubernetes %/kubetest \
	%/k8slib %/kubevm %/kubevm/compute %/snippets %/snippets/postgres \
	%/cmd/perch-worker %/model/anthropic %/model/bedrock %/model/providers
# So are those that it would slow down by minutes. Of them, the broadest tests of a whole server run again with it.
UNRACED += %/e2e %/e2e/runs %/e2e/workflows %/e2e/connectors %/e2e/chaos %/internal/cli %/schedule
# What links chromedp never has it.
BROWSING := %/browsertest %/e2e/console
UNRACED += $(BROWSING)
RACED_AGAIN := ^Test(Tools|PeopleInTheLoop|Budgets|SchedulesStartTurnsAndRuns|Retention|Workflows|Connectors)$$/^embedded$$
LISTED = $(shell go list $(PACKAGES))

# go_test does nothing if it is given no packages. Vetting is left to lint.
go_test = $(if $(2),go test -vet=off -timeout 30m $(1) $(2))

test: emulator kubernetes mcp browser
	@$(call go_test,-race,$(filter-out $(UNRACED),$(LISTED)))
	@$(call go_test,,$(filter $(UNRACED),$(LISTED)))
	@$(call go_test,-race -run '$(RACED_AGAIN)',$(filter %/e2e %/e2e/workflows %/e2e/connectors,$(LISTED)))

test-race: emulator kubernetes mcp browser
	@$(call go_test,-race -timeout 60m,$(filter-out $(BROWSING),$(LISTED)))
	@$(call go_test,,$(filter $(BROWSING),$(LISTED)))

# KILLS is for each backend, BACKEND is a pattern over embedded, faults and aws, and SEED repeats a run's choices.
KILLS ?= 100
BACKEND ?= .
chaos: emulator
	PERCH_SEED=$(SEED) go test -count 1 -timeout 0 -v ./e2e/chaos -run '^TestChaos$$/($(BACKEND))' -kills $(KILLS)

# Go fuzzes one target at a time.
FUZZTIME ?= 10s
fuzz:
	@set -e; for folder in $$(go list -f '{{.Dir}}' $(PACKAGES)); do \
		for target in $$(grep -ohs '^func Fuzz[[:alnum:]]*' $$folder/*_fuzz_test.go | cut -c 6-); do \
			echo "$$folder $$target"; go test -vet=off $$folder -run '^$$' -fuzz "^$$target$$" -fuzztime $(FUZZTIME); \
		done; \
	done

# The conformance suites of the storage adapters, on LocalStack in Docker in place of moto.
test-localstack:
	go -C localstack/container build -o $(CURDIR)/bin/localstack .
	PERCH_EMULATOR=$(CURDIR)/bin/localstack go test -count 1 -timeout 30m ./localstack -run '^Test(DynamoDB|S3|SQS|KMS)$$'

# Runs against the deployed stack at URL, which must be empty, as an AWS identity that is its admin.
# The tests left out are those that start a local server of their own whatever the backend.
smoke:
	@test -n "$(URL)" || { echo 'Usage: make smoke URL=<the Url output of the stack>' >&2; exit 2; }
	PERCH_SMOKE_URL='$(URL)' go test -count 1 -timeout 60m ./e2e -run '/^deployed$$' \
		-skip 'AcrossKills|DataFolder|Demo|FanOut|IAMCallers|SmokeTests'

lint: $(LINTER)
	$(LINTER) run --allow-serial-runners $(PACKAGES)

# The CDK app is a module of its own, so that users of the SDK do not depend on the CDK.
# It has no concurrency, and -race would compile the CDK a second time.
test-infra: validators
	go -C infra test -timeout 30m ./...

lint-infra: $(LINTER)
	cd infra && $(LINTER) run --allow-serial-runners --config ../.golangci.yml ./...

# The benchmarks are a module of their own, so that Perch does not depend on its peers.
check-bench: $(LINTER)
	go -C bench test ./internal/...
	cd bench && $(LINTER) run --allow-serial-runners --config ../.golangci.yml ./...

generate:
	go run ./internal/reference/generate

bench: bench-peers bench-scale

bench-peers: build
	bench/install.sh
	go -C bench run ./peers -perch $(CURDIR)/bin/perch -tools $(PERCH_TOOLS)/peers $(BENCH_FLAGS)

bench-scale: build
	go -C bench run ./scale -perch $(CURDIR)/bin/perch $(BENCH_FLAGS)

# One package at a time, so that no benchmark competes with another.
bench-go:
	go test -p 1 -run '^$$' -bench . -benchmem -timeout 30m $(PACKAGES)

tools: emulator validators sshd bubblewrap kubernetes mcp browser $(LINTER)

emulator:
	localstack/install.sh

validators:
	infra/install.sh

kubernetes:
	internal/kubetest/install.sh

mcp:
	internal/mcptest/install.sh

browser:
	internal/browsertest/install.sh

sshd:
	internal/sshtest/install.sh

bubblewrap:
	shared/backend/embedded/bubblewrap/install.sh

$(LINTER):
	micromamba create --yes --quiet --prefix $(LINTER_PREFIX) --override-channels --channel conda-forge \
		golangci-lint=$(LINTER_VERSION)

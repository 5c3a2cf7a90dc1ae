VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
PLATFORMS := linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64

.PHONY: test cassandra faults bench dist

test:
	go test ./...

# One real node on 127.0.0.1:9042, until interrupted.
cassandra:
	go run ./internal/testkit/cassandratest/node

# Three nodes and two servers under every fault in docs/guarantees.md.
faults:
	go run ./e2e/faults $(ARGS)

# ARGS=all runs every suite, and prints the method and all the figures of each.
bench:
	go run ./bench $(ARGS)

dist:
	sh web/fetch-graphiql.sh
	set -e; for platform in $(PLATFORMS); do \
		os=$${platform%/*}; arch=$${platform#*/}; \
		CGO_ENABLED=0 GOOS=$$os GOARCH=$$arch go build -tags graphiql -trimpath \
			-ldflags "-s -w -X viewcount/internal/cli.version=$(VERSION)" \
			-o dist/viewcount-$$os-$$arch$$(GOOS=$$os go env GOEXE) .; \
	done

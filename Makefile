export CGO_ENABLED := 0

.PHONY: build test lint bench conformance

build:
	go build -trimpath -o bin/mlx5ctl ./cmd/mlx5ctl

test:
	go test ./...

lint:
	golangci-lint run
	GOARCH=amd64 go vet ./...
	GOARCH=arm64 go vet ./...

bench:
	go test -p 1 -run '^$$' -bench . -benchmem ./...

# On a real adapter: make conformance MLX5CTL_TEST_DEVICE=mlx5_0
conformance:
	go test -count=1 -v ./internal/conformance

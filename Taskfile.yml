version: "3"

tasks:
  default:
    cmd: "{{.TASK_EXE}} --list"
    silent: true

  build:
    desc: Build both programs into bin/
    cmd: go build -o bin/ ./cmd/...

  test:
    desc: Run the Go tests
    cmd: go test ./...

  lint:
    desc: Run golangci-lint from PATH
    cmd: golangci-lint run ./...

  check:
    desc: Run everything that CI runs
    cmd: .ci/run

  chaos:
    desc: Put a three-node cluster through 200 faults
    cmd: go test ./integration -run TestChaos -faults 200 -timeout 0 -v

  bench:
    desc: Measure Postlude beside River, asynq, BullMQ and JetStream
    dir: bench
    cmd: go run . {{.CLI_ARGS}}

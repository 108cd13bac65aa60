version: "3"

tasks:
  default:
    cmd: task --list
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
    desc: Measure throughput, latency and memory with the real programs
    cmds:
      - go test ./integration -run '^$' -bench 'Claims' -benchtime 50000x
      - go test ./integration -run '^$' -bench 'Latency' -benchtime 1000x
      - go test ./integration -run '^$' -bench 'ThreeNodes' -benchtime 10000x
      - go test ./integration -run '^$' -bench 'LargeTranscript|Backlog' -benchtime 1x -timeout 0

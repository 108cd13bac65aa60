version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - depguard
    - errorlint
    - misspell
    - nilerr
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    errcheck:
      exclude-functions:
        # A message that cannot be printed has nowhere else to go.
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    depguard:
      rules:
        only-broker-speaks-nats:
          files: ["!**/broker/**", "!**/bench/**", "!$test"]
          deny:
            - pkg: github.com/nats-io
              desc: only broker imports NATS
        only-store-speaks-pebble:
          files: ["!**/store/**", "!$test"]
          deny:
            - pkg: github.com/cockroachdb/pebble
              desc: only store imports Pebble
        sdk-stays-light:
          files: ["**/sdk/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/postlude-dev/postlude/api
            - github.com/postlude-dev/postlude/sdk
          deny:
            - pkg: github.com/postlude-dev/postlude
              desc: the SDK knows only the wire types
        rules-stay-pure:
          files: ["**/ledger/**", "**/kv/**"]
          deny:
            - pkg: github.com/postlude-dev/postlude/internal/
              desc: imports run downward
  exclusions:
    rules:
      # Closing what was only read cannot lose data; writers check their Close.
      - linters: [errcheck]
        source: '^\s*defer .*\.Close\(\)$'

formatters:
  enable:
    - gofmt

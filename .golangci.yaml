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
      # Imports run downward. From the bottom up, each rule names a layer and all that it may import of this module.
      # A package that no rule allows is at the top, where only the programs and internal/cli reach it.
      rules:
        base:
          files: ["${config-path}/{pack,api,internal/pause,internal/console,internal/prose,internal/version}/**"]
          allow: [&pack github.com/postlude-dev/postlude/pack]
          <<: &layer
            list-mode: lax
            deny: [{pkg: github.com/postlude-dev/postlude/, desc: imports run downward}]
        plain:
          <<: *layer
          files: ["${config-path}/{lanes,config}/**", "${config-path}/internal/{doctor,footprint,hosttest,metrics,secrets,spool,transcript}/**"]
          allow: [*pack, &api github.com/postlude-dev/postlude/api, &lanes github.com/postlude-dev/postlude/lanes,
            &pause github.com/postlude-dev/postlude/internal/pause, &config github.com/postlude-dev/postlude/config]
        sdk:
          <<: *layer
          files: ["${config-path}/sdk/**"]
          allow: [*pack, *api, *pause, &sdk github.com/postlude-dev/postlude/sdk]
        clients:
          <<: *layer
          files: ["${config-path}/{internal/source,internal/watch,internal/agent,cmd/consumer-agent}/**"]
          allow: [*pack, *api, *lanes, *pause, *config, *sdk,
            github.com/postlude-dev/postlude/internal/footprint, github.com/postlude-dev/postlude/internal/secrets,
            github.com/postlude-dev/postlude/internal/spool, github.com/postlude-dev/postlude/internal/transcript,
            github.com/postlude-dev/postlude/internal/source, github.com/postlude-dev/postlude/internal/agent,
            github.com/postlude-dev/postlude/internal/version]
        storage:
          <<: *layer
          files: ["${config-path}/{broker,store}/**"]
          allow: [*pack, *api, *lanes, *pause, *config,
            &broker github.com/postlude-dev/postlude/broker, &store github.com/postlude-dev/postlude/store]
        transactions:
          <<: *layer
          files: ["${config-path}/{kv,ledger}/**"]
          allow: [*pack, *api, *lanes, *config, *store, &kv github.com/postlude-dev/postlude/kv]
        services:
          <<: *layer
          files: ["${config-path}/internal/{auth,dispatch,relay,watchers}/**"]
          allow: [*pack, *api, *lanes, *pause, *config, *broker, *store, *kv, &ledger github.com/postlude-dev/postlude/ledger]
        gateway:
          <<: *layer
          files: ["${config-path}/{internal/server,internal/node,gatewaytest}/**"]
          allow: [*pack, *api, *lanes, *pause, *sdk, *config, *broker, *store, *kv, *ledger,
            github.com/postlude-dev/postlude/internal/auth, github.com/postlude-dev/postlude/internal/console,
            github.com/postlude-dev/postlude/internal/dispatch, github.com/postlude-dev/postlude/internal/doctor,
            github.com/postlude-dev/postlude/internal/metrics, github.com/postlude-dev/postlude/internal/relay,
            github.com/postlude-dev/postlude/internal/server, github.com/postlude-dev/postlude/internal/node,
            github.com/postlude-dev/postlude/internal/watchers]
        programs:
          files: ["${config-path}/{cmd,internal/cli}/**"]
          deny: [{pkg: github.com/postlude-dev/postlude/gatewaytest, desc: it is for tests}]
        bench:
          files: ["${config-path}/bench/**"]
          list-mode: lax
          allow: [github.com/postlude-dev/postlude/internal/prose]
          deny: [{pkg: github.com/postlude-dev/postlude/internal/, desc: the benchmark uses only what users can}]
        nats:
          files: ["!${config-path}/{broker,bench}/**"]
          deny: [{pkg: github.com/nats-io, desc: only broker imports NATS}]
        pebble:
          files: ["!${config-path}/store/**"]
          deny: [{pkg: github.com/cockroachdb/pebble, desc: only store imports Pebble}]
  exclusions:
    rules:
      # A test may start a whole gateway around its package.
      - linters: [depguard]
        path: _test\.go$
      # Closing what was only read cannot lose data; writers check their Close.
      - linters: [errcheck]
        source: '^\s*defer .*\.Close\(\)$'

formatters:
  enable:
    - gofmt

version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - exhaustive
    - gocritic
    - misspell
    - nilerr
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  settings:
    exhaustive:
      default-signifies-exhaustive: true
    # Imports point inwards, towards views: docs/architecture.md has the table.
    depguard:
      rules:
        ground:
          files: ["${base-path}/internal/ground/**"]
          list-mode: lax
          allow: [viewcount/internal/ground/]
          deny:
            - {pkg: viewcount/, desc: the ground knows nothing of views}
        centre:
          files: ["${base-path}/views/*.go", "!$test"]
          list-mode: lax
          allow: [viewcount/internal/ground/]
          deny:
            - {pkg: viewcount/, desc: views is the centre}
        views:
          files: ["${base-path}/views/**", "!$test"]
          deny:
            - {pkg: viewcount/cassandra, desc: stores are reached through views.Store}
            - {pkg: viewcount/embedded, desc: stores are reached through views.Store}
            - {pkg: viewcount/resolvers, desc: views knows no GraphQL}
            - {pkg: viewcount/graph, desc: views knows no GraphQL}
            - {pkg: viewcount/internal/httpapi, desc: views knows no transport}
            - {pkg: net/http, desc: views knows no transport}
            - {pkg: github.com/99designs/gqlgen, desc: views knows no GraphQL}
            - {pkg: github.com/gocql/gocql, desc: views knows no driver}
            - {pkg: github.com/cockroachdb/pebble, desc: views knows no driver}
        caches:
          files: ["$all", "!${base-path}/internal/ground/memo/*.go"]
          deny:
            - {pkg: github.com/maypok86/otter, desc: internal/ground/memo compiles it once}
        stores:
          files: ["${base-path}/cassandra/**", "${base-path}/embedded/**"]
          deny:
            - {pkg: viewcount/resolvers, desc: a store knows views alone}
            - {pkg: viewcount/graph, desc: a store knows views alone}
            - {pkg: viewcount/internal/httpapi, desc: a store knows views alone}
        decisions:
          files: ["${base-path}/cassandra/layout/**", "${base-path}/cassandra/settle/**"]
          deny:
            - {pkg: github.com/gocql/gocql, desc: plans and settlement know no driver}
        transports:
          files: ["${base-path}/resolvers/**", "${base-path}/internal/httpapi/**", "!$test"]
          deny:
            - {pkg: viewcount/cassandra, desc: stores are reached through views}
            - {pkg: viewcount/embedded, desc: stores are reached through views}
  exclusions:
    presets: [std-error-handling]
    paths: [node_modules]

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

# Run `go generate .` after a change here or in the schema.
schema: [schema.graphqls]
exec: {package: graph, filename: graph/executor.go}
model: {package: graph, filename: graph/models.go}

omit_complexity: true # resolvers/pricing.go prices an operation
omit_root_models: true
omit_getters: true
omit_gqlgen_version_in_file_notice: true
skip_mod_tidy: true
skip_validation: true

models:
  ID: {model: viewcount/resolvers/scalar.ID}
  Time: {model: viewcount/resolvers/scalar.Time}
  Int: {model: github.com/99designs/gqlgen/graphql.Int32}
  Int64: {model: github.com/99designs/gqlgen/graphql.Int64}
  EpisodeKey: {model: viewcount/resolvers/scalar.EpisodeKey}
  ViewInput: {model: viewcount/resolvers/scalar.ViewInput}
  Outcome: {model: viewcount/views.Outcome}
  Period: {model: viewcount/resolvers/scalar.Period}
  Step: {model: viewcount/resolvers/scalar.Step}
  Interval: {model: viewcount/views.Interval}
  Episode:
    model: viewcount/resolvers/loaders.Episode
    fields:
      history: {resolver: true}
  Content:
    model: viewcount/resolvers/loaders.Content
    fields:
      history: {resolver: true}
      episodes: {resolver: true}

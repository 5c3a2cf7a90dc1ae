# Run `go generate .` after a change here or in the schema.
schema: [schema.graphqls]
exec:
  package: graph
  filename: graph/executor.go
  # A list is read whole for its first element, so goroutines that wait beside it would only take memory.
  worker_limit: 1
model: {package: graph, filename: graph/models.go}

omit_complexity: true # resolvers/cost prices an operation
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
  Description: {model: "map[string]interface{}"} # which tells null from a field that is left out
  Tag: {model: viewcount/resolvers/scalar.Tag}
  TagDeclaration: {model: viewcount/views.TagDeclaration}
  Slice: {model: viewcount/views/reader.Slice}
  Outcome: {model: viewcount/views.Outcome}
  Period: {model: viewcount/resolvers/scalar.Period}
  Step: {model: viewcount/resolvers/scalar.Step}
  EpisodeOrder: {model: viewcount/resolvers/scalar.EpisodeOrder}
  Interval: {model: viewcount/views.Interval}
  Episode: {model: viewcount/resolvers/loaders.Episode}
  Content: {model: viewcount/resolvers/loaders.Content}
  EpisodeConnection: {model: viewcount/resolvers/loaders.EpisodeConnection}
  EpisodeEdge: {model: viewcount/resolvers/loaders.EpisodeEdge}
  PageInfo: {model: viewcount/resolvers/loaders.PageInfo}
  Service: {model: viewcount/resolvers/loaders.Service}
  Group: {model: viewcount/resolvers/loaders.Group}
  ContentConnection: {model: viewcount/resolvers/loaders.ContentConnection}
  ContentEdge: {model: viewcount/resolvers/loaders.ContentEdge}
  ContentRanking: {model: viewcount/resolvers/loaders.Ranking}
  EpisodeRanking: {model: viewcount/resolvers/loaders.Ranking}
  RankedContent: {model: viewcount/resolvers/loaders.Ranked}
  RankedEpisode: {model: viewcount/resolvers/loaders.Ranked}
  Statement: {model: viewcount/resolvers/loaders.Statement}
  StatementLine: {model: viewcount/resolvers/loaders.StatementLine}
  StatementLineConnection: {model: viewcount/resolvers/loaders.StatementLineConnection}
  StatementLineEdge: {model: viewcount/resolvers/loaders.StatementLineEdge}
  TagValue: {model: viewcount/views.Tag}
  Node: {model: viewcount/resolvers/loaders.Node}

  # Federation is graph/federation.go. gqlgen's plugin would offer the whole schema, and load entities type by type.
  _Any: {model: github.com/99designs/gqlgen/graphql.Any}
  _Entity: {model: viewcount/resolvers/loaders.Node}
  _Service: {model: github.com/99designs/gqlgen/plugin/federation/fedruntime.Service}

schema: [schema.graphqls]
exec:
  filename: graph/generated.go
model:
  filename: graph/inputs.go
autobind: [viewcount/bench/textbook/graph]
skip_mod_tidy: true
skip_validation: true

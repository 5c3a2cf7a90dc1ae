// Viewcount is a GraphQL server that counts views. It is a program: its packages are not an API.
package main

import (
	"os"

	"viewcount/internal/cli"
)

// The rewrite makes the executor walk a list in order, without a goroutine for each element.
//go:generate go tool gqlgen generate
//go:generate gofmt -w -r "graphql.MarshalSliceConcurrently(a, b, c, d, e) -> loaders.MarshalList(a, b, e)" graph/executor.go

func main() {
	os.Exit(cli.Main(os.Args[1:]))
}

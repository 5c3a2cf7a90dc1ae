// Package telemetry holds what the metrics have in common, and makes the spans of a trace. A span is made
// only beneath one that its context already holds, so with traces off each function returns at once.
package telemetry

import "github.com/prometheus/client_golang/prometheus"

// LatencyBuckets are the bounds of every histogram of seconds: 0.25 ms to 131 s, past every timeout
// and alert.
func LatencyBuckets() []float64 { return prometheus.ExponentialBuckets(0.00025, 2, 20) }

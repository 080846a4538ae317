// Package faults searches for broken guarantees. From a seed it makes a random
// sequence of edits and faults on a real control plane, and judges what Bellows did
// from the outside, by the API server's audit log.
//
//	go test ./test/faults -v -timeout 1h -seed 7 -duration 20m
package faults

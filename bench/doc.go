// Package bench measures qualify beside its peers, each pair in one run. It holds only benchmarks:
//
//	go test ./bench -run '^$' -bench . -benchtime 1x -timeout 1h
package bench

//go:build !amd64

package sandbox

// guardOldCalls has nothing to cover on arm64, the only other architecture with a filter.
func (*broker) guardOldCalls() {}

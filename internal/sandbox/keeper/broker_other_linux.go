//go:build !amd64

package keeper

// guardOldCalls has nothing to cover on arm64, the only other architecture with a filter.
func (*broker) guardOldCalls() {}

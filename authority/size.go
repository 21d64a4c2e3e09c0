package authority

import (
	"fmt"

	"github.com/qualify/qualify/lineage"
)

// maxChainSize bounds the memory that one decision needs, as it holds every record of its chain.
const maxChainSize = 32 << 20

// What Go takes for each, in bytes, beside the text.
const (
	recordSize = 1100
	itemSize   = 32
	grantSize  = 128
	limitSize  = 128
	mapSize    = 400
)

// fits refuses a scope that a chain has no room for.
func fits(scope lineage.Scope, chain []*Record) error {
	if scopeTooDeep(scope) {
		return fmt.Errorf("%w: %w", Malformed, errTooDeep)
	}
	size := scopeSize(scope)
	for _, record := range chain {
		size += record.Size()
	}
	if size > maxChainSize {
		return fmt.Errorf("%w: the scopes of one chain may take %d MiB of memory: use wildcards, or shorter lists", TooLarge, maxChainSize>>20)
	}
	return nil
}

// Size estimates the bytes of memory that r takes, which may be fifty times those of its JSON.
func (r *Record) Size() int {
	return recordSize + len(r.Client) + len(r.RequestID) + len(r.Principal) + len(r.From) + len(r.To) + scopeSize(r.Scope)
}

func scopeSize(scope lineage.Scope) (size int) {
	for _, grant := range scope {
		size += grantSize + sizeOf(grant.Actions) + sizeOf(grant.Resources)
		if len(grant.Limits) > 0 {
			size += mapSize
		}
		for name, limit := range grant.Limits {
			size += limitSize + len(name) + sizeOf(limit.OneOf)
		}
	}
	return size
}

func sizeOf(value any) (size int) {
	switch value := value.(type) {
	case string:
		return len(value)
	case []string:
		for _, item := range value {
			size += itemSize + len(item)
		}
	case []any:
		for _, item := range value {
			size += itemSize + sizeOf(item)
		}
	case map[string]any:
		size = mapSize
		for name, item := range value {
			size += 2*itemSize + len(name) + sizeOf(item)
		}
	}
	return size
}

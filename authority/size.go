package authority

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

// Size estimates the bytes of memory that r takes, which may be fifty times those of its JSON.
func (r *Record) Size() int {
	size := recordSize + len(r.Client) + len(r.RequestID) + len(r.Principal) + len(r.From) + len(r.To)
	for _, grant := range r.Scope {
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

package sqlstore

import (
	"sync"

	"github.com/qualify/qualify/authority"
)

// generationBytes bounds each half of the cache: some 50,000 ordinary records.
const generationBytes = 48 << 20

// A cache holds recent records in two generations. When the young one is full, the old one is dropped.
type cache struct {
	mu         sync.RWMutex
	young, old map[authority.Key]cached
	bytes      int
}

type cached struct {
	record *authority.Record
	size   int // of its event
}

func (c *cache) get(key authority.Key) *authority.Record {
	c.mu.RLock()
	entry, young := c.young[key]
	if !young {
		entry = c.old[key]
	}
	c.mu.RUnlock()
	if !young && entry.record != nil {
		c.put(entry.record, entry.size)
	}
	return entry.record
}

func (c *cache) put(record *authority.Record, size int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.young == nil || c.bytes > generationBytes {
		c.young, c.old, c.bytes = map[authority.Key]cached{}, c.young, 0
	}
	c.young[record.Key] = cached{record, size}
	c.bytes += 3 * size // about what the decoded event takes
}

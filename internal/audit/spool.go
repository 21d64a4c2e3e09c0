package audit

import (
	"cmp"
	"encoding/binary"
	"hash/maphash"
	"iter"
	"os"
	"slices"
	"sync"
	"unsafe"

	"github.com/qualify/qualify/lineage"
)

const (
	shards    = 128
	blockSize = 16 << 10
	// inMemory is how much a spool holds before it needs a file.
	inMemory = 4 << 20
)

// A spool keeps the blocks of each shard until the second pass.
type spool struct {
	seed maphash.Seed

	mu      sync.Mutex
	held    [shards][][]byte
	size    int
	spilled [shards][]extent
	file    *os.File // unlinked at once, so that no event outlives the process
	end     int64
	err     error
}

type extent struct {
	offset int64
	size   int
}

func newSpool() *spool { return &spool{seed: maphash.MakeSeed()} }

func (s *spool) close() {
	if s.file != nil {
		s.file.Close()
	}
}

func (s *spool) fail(err error) {
	if err != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.err = cmp.Or(s.err, err)
	}
}

func (s *spool) failure() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.err
}

// put stores a copy of the block.
func (s *spool) put(shard int, block []byte) {
	s.mu.Lock()
	if s.size+len(block) <= inMemory {
		s.held[shard], s.size = append(s.held[shard], slices.Clone(block)), s.size+len(block)
		s.mu.Unlock()
		return
	}
	if s.file == nil && s.err == nil {
		if s.file, s.err = os.CreateTemp("", "qualify-audit-"); s.err == nil {
			s.err = os.Remove(s.file.Name())
		}
	}
	file, offset := s.file, s.end
	s.spilled[shard], s.end = append(s.spilled[shard], extent{offset, len(block)}), s.end+int64(len(block))
	s.mu.Unlock()
	_, err := file.WriteAt(block, offset)
	s.fail(err)
}

// load appends a whole shard, or nothing if the spool has failed.
func (s *spool) load(shard int, data []byte) []byte {
	size := 0
	for _, e := range s.spilled[shard] {
		size += e.size
	}
	data = slices.Grow(data, size)
	for _, e := range s.spilled[shard] {
		data = data[:len(data)+e.size]
		_, err := s.file.ReadAt(data[len(data)-e.size:], e.offset)
		s.fail(err)
	}
	for _, block := range s.held[shard] {
		data = append(data, block...)
	}
	if s.failure() != nil {
		return nil
	}
	return data
}

// A dealer gathers one worker's events into blocks.
type dealer struct {
	spool  *spool
	blocks [shards][]byte
	packed []byte
	// recent drops a duplicate that follows closely, so that a log which repeats itself fills no shard.
	recent [4096]uint64
}

func (d *dealer) deal(raw *lineage.Raw, at place) {
	d.packed = raw.Pack(d.packed[:0])
	hash := maphash.Bytes(d.spool.seed, d.packed)
	slot := &d.recent[hash%uint64(len(d.recent))]
	if *slot == hash {
		return
	}
	*slot = hash
	shard := int(maphash.String(d.spool.seed, raw.RequestID()) % shards)
	block := d.blocks[shard]
	for _, n := range [...]int{at.file, at.line, len(d.packed)} {
		block = binary.AppendUvarint(block, uint64(n))
	}
	if block = append(block, d.packed...); len(block) >= blockSize {
		d.spool.put(shard, block)
		if block = block[:0]; cap(block) > 4*blockSize {
			block = nil
		}
	}
	d.blocks[shard] = block
}

// finish hands over the blocks that aren't full.
func (d *dealer) finish() {
	d.spool.mu.Lock()
	defer d.spool.mu.Unlock()
	for shard, block := range d.blocks {
		d.spool.held[shard] = append(d.spool.held[shard], block)
	}
}

// unpack yields what deal wrote. The strings are views of data.
func unpack(data []byte) iter.Seq2[string, place] {
	return func(yield func(string, place) bool) {
		for len(data) > 0 {
			var header [3]int
			for i := range header {
				value, n := binary.Uvarint(data)
				header[i], data = int(value), data[n:]
			}
			if !yield(view(data[:header[2]]), place{header[0], header[1]}) {
				return
			}
			data = data[header[2]:]
		}
	}
}

// view reads a buffer as a string, which holds only until the buffer is used again.
func view(buffer []byte) string { return unsafe.String(unsafe.SliceData(buffer), len(buffer)) }

package evidence

import (
	"bytes"
	"hash/maphash"
	"math/bits"
	"slices"
)

// members finds the members of one object by name. It takes a fifth of the memory of a map, which matters
// for an object with millions.
type members struct {
	text  cursor
	names []int32 // offsets in text, in its order
	table []slot
}

// A slot holds enough of a name's hash to spare most looks at the text. It is free if that is 0.
type slot struct {
	hash   uint32
	offset int32
}

var nameSeed = maphash.MakeSeed()

// read consumes the rest of an object. It calls skip to consume each value, and stops if that returns false.
// It returns the first member whose name an earlier one has.
func (m *members) read(c *cursor, skip func() bool) (duplicate cursor) {
	m.text, m.names = *c, m.names[:0]
	for !c.ended() {
		m.names = append(m.names, int32(len(m.text)-len(*c)))
		if c.take(); !skip() {
			return nil
		}
	}
	c.leave()
	size := 1 << bits.Len(uint(len(m.names)*5/4))
	m.table = slices.Grow(m.table[:0], size)[:size]
	clear(m.table)
	for _, offset := range m.names {
		name, _ := m.at(offset)
		hash := nameHash(name)
		free, taken := m.find(name, hash)
		if taken != nil {
			return m.text[offset:]
		}
		*free = slot{hash, offset}
	}
	return nil
}

func nameHash(name []byte) uint32 { return uint32(maphash.Bytes(nameSeed, name)) | 1<<31 }

func (m *members) at(offset int32) (name []byte, value cursor) {
	value = m.text[offset:]
	name = unquote(value.take())
	return name, value
}

// find returns the place of a name in the table, and the member's value if there is one.
func (m *members) find(name []byte, hash uint32) (*slot, cursor) {
	for i := hash; ; i++ {
		switch s := &m.table[i&uint32(len(m.table)-1)]; s.hash {
		case 0:
			return s, nil
		case hash:
			if other, value := m.at(s.offset); bytes.Equal(other, name) {
				return s, value
			}
		}
	}
}

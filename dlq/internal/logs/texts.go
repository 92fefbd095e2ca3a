package logs

import "github.com/klauspost/compress/s2"

// textStore keeps records' texts compressed, as a log can be all errors and few of them are shown.
type textStore struct {
	blocks [][]byte
	open   []byte
	// unpacked is the block numbered unpackedAt, counted from 1.
	unpacked   []byte
	unpackedAt uint32
	scratch    []byte
}

// textPlace is where a text is. The zero value is the empty text.
type textPlace struct{ block, start, end uint32 }

const blockBytes = 16 << 10

func (t *textStore) add(text string) textPlace {
	if len(t.open) >= blockBytes {
		t.scratch = s2.Encode(t.scratch[:cap(t.scratch)], t.open) //nolint:staticcheck // S2's format is fixed, and its successor would be one more dependency.
		t.blocks, t.open = append(t.blocks, append([]byte(nil), t.scratch...)), t.open[:0]
	}
	t.open = append(t.open, text...)
	return textPlace{uint32(len(t.blocks)), uint32(len(t.open) - len(text)), uint32(len(t.open))}
}

func (t *textStore) text(place textPlace) string {
	if int(place.block) == len(t.blocks) {
		return string(t.open[place.start:place.end])
	}
	if t.unpackedAt != place.block+1 {
		t.unpacked, _ = s2.Decode(t.unpacked[:cap(t.unpacked)], t.blocks[place.block]) // It was encoded here.
		t.unpackedAt = place.block + 1
	}
	return string(t.unpacked[place.start:place.end])
}

package state

// PrefetchKeys is how many keys to prefetch at once: few enough that their records stay in the nearest cache.
const PrefetchKeys = 128

const lineBytes = 64

// Prefetch reads the places of some keys, so that their cache misses overlap instead of coming one by one.
// It takes at most PrefetchKeys hashes.
//
// Each round works out addresses and only then loads them, in a loop short enough for the processor to run far ahead.
// The result means nothing, but the loads would be dropped without it.
//
//go:noinline
func (t *Table) Prefetch(hashes []uint64) (noise uint64) {
	var maps [PrefetchKeys]*Map
	var slots [PrefetchKeys]*slot
	var lines [2 * PrefetchKeys]*byte
	count := 0
	for i, hash := range hashes {
		m := t.Of(Key{Hash: hash})
		// A small map is in the cache anyway.
		if maps[i] = nil; len(m.slots) > 64 {
			maps[i], slots[count] = m, &m.slots[int(uint32(hash))&(len(m.slots)-1)]
			count++
		}
	}
	for _, s := range slots[:count] {
		noise += uint64(*s)
	}
	count = 0
	for i, hash := range hashes {
		m := maps[i]
		if m == nil {
			continue
		}
		mask := len(m.slots) - 1
		for at := int(uint32(hash)) & mask; m.slots[at] != 0; at = (at + 1) & mask {
			if s := m.slots[at]; s.hash() == uint32(hash) {
				data := m.chunks[s.chunk()].data[s.offset():]
				lines[count], lines[count+1] = &data[headerBytes-1], &data[min(lineBytes, len(data))-1]
				count += 2
				break
			}
		}
	}
	for _, line := range lines[:count] {
		noise += uint64(*line)
	}
	return noise
}

// PrefetchPlaces is Prefetch for at most PrefetchKeys records whose places are known.
//
//go:noinline
func PrefetchPlaces(places []Place) (noise uint64) {
	var lines [2 * PrefetchKeys]*byte
	count := 0
	for _, p := range places {
		if p.chunk != nil && p.offset >= p.chunk.frozen {
			data := p.chunk.data[p.offset:]
			lines[count], lines[count+1] = &data[headerBytes-1], &data[min(lineBytes, len(data))-1]
			count += 2
		}
	}
	for _, line := range lines[:count] {
		noise += uint64(*line)
	}
	return noise
}

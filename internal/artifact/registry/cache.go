package registry

import "sync"

// memoBytes holds the manifests and signatures of a few hundred artifacts.
const memoBytes = 512 << 10

// absent stands for the digest of a tag that did not exist.
const absent = "absent"

// memo keeps small content whose digest has been checked, so that an artifact
// that is refused, or a look-up that was cut, does not fetch it again.
// It also has the last digest of some tags, which is only a guess until the registry confirms it.
type memo struct {
	mu      sync.Mutex
	content map[string][]byte
	bytes   int
}

func (m *memo) get(key string) []byte {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.content[key]
}

// put starts afresh when it is full: what is still needed soon comes back.
func (m *memo) put(key string, data []byte) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(data) > memoBytes/4 {
		return
	}
	size := len(key) + cap(data)
	if old, isKnown := m.content[key]; isKnown {
		m.bytes -= len(key) + cap(old)
	}
	if m.bytes += size; m.content == nil || m.bytes > memoBytes {
		m.content, m.bytes = map[string][]byte{}, size
	}
	m.content[key] = data
}

package registry

import "sync"

// maxCacheBytes holds the manifests and signatures of a few hundred artifacts.
const maxCacheBytes = 512 << 10

// absent stands for the digest of a tag that did not exist.
const absent = "absent"

// contentCache keeps small content whose digest has been checked, so that it is not fetched
// again for an artifact that was refused, or after an interrupted look-up.
// It also has the last digest of some tags, which is only a guess until the registry confirms it.
type contentCache struct {
	mu      sync.Mutex
	content map[string][]byte
	bytes   int
}

func (c *contentCache) get(key string) []byte {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.content[key]
}

// put empties the cache when it is full. Entries that are still needed are fetched again.
func (c *contentCache) put(key string, data []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(data) > maxCacheBytes/4 {
		return
	}
	size := len(key) + cap(data)
	if old, isKnown := c.content[key]; isKnown {
		c.bytes -= len(key) + cap(old)
	}
	c.bytes += size
	if c.content == nil || c.bytes > maxCacheBytes {
		c.content = map[string][]byte{}
		c.bytes = size
	}
	c.content[key] = data
}

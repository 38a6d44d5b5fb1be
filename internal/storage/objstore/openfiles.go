package objstore

import (
	"errors"
	"io/fs"
	"os"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// maxOpenFiles leaves most of the usual 1,024 descriptors to connections.
const maxOpenFiles = 256

// openFiles keeps recently read files open, so a ranged read is one system call.
type openFiles struct {
	mu     sync.Mutex
	recent *simplelru.LRU[string, *openFile]
}

type openFile struct {
	*os.File
	size  int64
	users int // the cache and each running read; guarded by openFiles.mu
}

func newOpenFiles() *openFiles {
	recent, err := simplelru.NewLRU(maxOpenFiles, func(_ string, file *openFile) { file.releaseLocked() })
	if err != nil {
		panic(err) // only for a size below 1
	}
	return &openFiles{recent: recent}
}

func (f *openFile) releaseLocked() {
	if f.users--; f.users == 0 {
		_ = f.Close() // it was only read
	}
}

func (o *openFiles) read(path string, offset, length int64) ([]byte, error) {
	file, err := o.acquire(path)
	if err != nil {
		return nil, err
	}
	defer func() {
		o.mu.Lock()
		defer o.mu.Unlock()
		file.releaseLocked()
	}()
	if err := CheckRange(offset, length, file.size); err != nil {
		return nil, err
	}
	data := NewBuffer(int(length))
	if _, err := file.ReadAt(data, offset); err != nil {
		return nil, err
	}
	return data, nil
}

func (o *openFiles) acquire(path string) (*openFile, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	file, cached := o.recent.Get(path)
	if !cached {
		opened, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		info, err := opened.Stat()
		if err != nil {
			return nil, errors.Join(err, opened.Close())
		}
		file = &openFile{File: opened, size: info.Size(), users: 1}
		o.recent.Add(path, file)
	}
	file.users++
	return file, nil
}

// remove deletes a file. It evicts afterwards, so no racing read can leave the
// deleted file cached, and unlinks outside the lock, so reads do not wait.
func (o *openFiles) remove(path string) error {
	err := os.Remove(path)
	o.mu.Lock()
	defer o.mu.Unlock()
	o.recent.Remove(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func (o *openFiles) closeAll() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.recent.Purge()
}

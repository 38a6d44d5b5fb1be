package objstore

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
)

func TestDirAdmitsOneWriterAndAnyReaders(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "data")
	_, err := OpenDirReadOnly(path)
	wantError(t, err, fs.ErrNotExist)

	first := openDir(t, path)
	must(t, first.Put(t.Context(), "a", []byte("x")))
	_, err = OpenDir(path)
	wantError(t, err, ErrLocked)

	reader, err := OpenDirReadOnly(path)
	must(t, err)
	defer reader.Close()
	_, err = reader.Get(t.Context(), "a")
	must(t, err)
	wantError(t, reader.Put(t.Context(), "b", nil), ErrReadOnly)
	wantError(t, reader.Delete(t.Context(), "a"), ErrReadOnly)

	must(t, first.Close())
	wantError(t, first.Put(t.Context(), "b", nil), fs.ErrClosed)
	wantError(t, openDir(t, path).Put(t.Context(), "a", nil), ErrExists)
}

func TestDirRemovesInterruptedPuts(t *testing.T) {
	path := t.TempDir()
	must(t, openDir(t, path).Close())
	leftover := filepath.Join(path, tempFolder, "put-1")
	must(t, os.WriteFile(leftover, []byte("half"), 0o600))
	openDir(t, path)
	_, err := os.Stat(leftover)
	wantError(t, err, fs.ErrNotExist)
}

func TestDirRecreatesARemovedFolder(t *testing.T) {
	path := t.TempDir()
	dir := openDir(t, path)
	must(t, dir.Put(t.Context(), "derived/x/a", nil))
	must(t, os.RemoveAll(filepath.Join(path, "derived")))
	must(t, dir.Put(t.Context(), "derived/x/a", nil))
}

func TestDirReadsMoreFilesThanItKeepsOpen(t *testing.T) {
	const files = maxOpenFiles + 50
	path := t.TempDir()
	for i := range files {
		must(t, os.WriteFile(filepath.Join(path, fmt.Sprint(i)), []byte{byte(i)}, 0o600))
	}
	dir := openDir(t, path)
	var readers sync.WaitGroup
	for range 4 {
		readers.Go(func() {
			for i := range files {
				if got, err := dir.GetRange(t.Context(), fmt.Sprint(i), 0, 1); err != nil || got[0] != byte(i) {
					t.Errorf("file %d: got %v, %v", i, got, err)
				}
			}
		})
	}
	readers.Wait()
	if open := dir.files.recent.Len(); open != maxOpenFiles {
		t.Fatalf("%d files are open", open)
	}
}

func TestNoSpaceIsErrFull(t *testing.T) {
	wantError(t, MarkFull(&fs.PathError{Op: "write", Err: syscall.ENOSPC}), ErrFull)
}

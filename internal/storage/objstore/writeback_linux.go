package objstore

import (
	"os"

	"golang.org/x/sys/unix"
)

// startWriteback lets the disk work on what has been written while more is copied. The sync that follows reports any error.
func startWriteback(file *os.File) {
	_ = unix.SyncFileRange(int(file.Fd()), 0, 0, unix.SYNC_FILE_RANGE_WRITE)
}

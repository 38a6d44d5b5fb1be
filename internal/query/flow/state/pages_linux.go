package state

import (
	"syscall"
	"unsafe"
)

const hugePageBytes = 2 << 20

// preferHugePages asks for huge pages around some memory that has not been touched yet. Large state is
// otherwise dominated by page faults and misses of the address cache. It is only advice, so errors do not matter.
func preferHugePages(start unsafe.Pointer, bytes int) {
	from := uintptr(start) &^ (hugePageBytes - 1)
	to := (uintptr(start) + uintptr(bytes) + hugePageBytes - 1) &^ (hugePageBytes - 1)
	_, _, _ = syscall.RawSyscall(syscall.SYS_MADVISE, from, to-from, syscall.MADV_HUGEPAGE)
}

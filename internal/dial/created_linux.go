package dial

import (
	"time"

	"golang.org/x/sys/unix"
)

// creationTime reports false on a kernel or filesystem that does not record it.
func creationTime(path string) (created time.Time, known bool) {
	var stat unix.Statx_t
	err := unix.Statx(unix.AT_FDCWD, path, 0, unix.STATX_BTIME, &stat)
	return time.Unix(stat.Btime.Sec, int64(stat.Btime.Nsec)), err == nil && stat.Mask&unix.STATX_BTIME != 0
}

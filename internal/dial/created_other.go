//go:build !linux

package dial

import "time"

func creationTime(string) (created time.Time, known bool) { return time.Time{}, false }

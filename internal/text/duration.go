package text

import "time"

// Duration rounds d to what a person wants to read.
func Duration(d time.Duration) time.Duration {
	if d < time.Second {
		return d.Round(time.Millisecond)
	}
	return d.Round(100 * time.Millisecond)
}

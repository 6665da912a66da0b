// Package fakeclock tells whether the caller is inside a testing/synctest bubble.
//
// Such a caller must stay away from what calls share across the process: its channels cannot be used from
// outside the bubble, and its clock stands still while it waits for anything there.
package fakeclock

import "time"

// InUse relies on the fake clock having no monotonic reading, which Round(0) would strip.
func InUse() bool {
	now := time.Now()
	return now == now.Round(0) //nolint:staticcheck // Equal would ignore the monotonic reading
}

// Package sysroot lets a test give a call a directory that stands for "/",
// so that discovery stays away from the machine's own runtimes and settings.
package sysroot

import "context"

type key struct{}

// With returns a context whose calls look for every system path below root.
func With(ctx context.Context, root string) context.Context {
	return context.WithValue(ctx, key{}, root)
}

// From returns "" outside tests.
func From(ctx context.Context) string {
	root, _ := ctx.Value(key{}).(string)
	return root
}

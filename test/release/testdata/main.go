// This is an importer's program, with the README's first example.
package main

import (
	"context"
	"log"
	"time"
)

import "github.com/runtimewait/runtimewait/readiness"

func main() {
	if err := wait(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func wait(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	if err := readiness.WaitForRuntime(ctx, "unix:///run/containerd/containerd.sock"); err != nil {
		return err // it says why, and how to fix it
	}
	return nil
}

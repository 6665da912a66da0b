// Floor is the least that asking many runtimes costs: for each socket in its arguments, one gRPC dial and the
// three calls of a probe, sent together.
package main

import (
	"context"
	"log"
	"os"
	"sync"

	"github.com/runtimewait/runtimewait/internal/testutil/bare"
)

// workers is few, since opening every connection at once would cost more and so raise the floor.
const workers = 32

func main() {
	sockets := make(chan string)
	var group sync.WaitGroup
	for range workers {
		group.Go(func() {
			for socket := range sockets {
				if err := bare.Probe(context.Background(), "unix://"+socket); err != nil {
					log.Fatalf("%s: %v", socket, err)
				}
			}
		})
	}
	for _, socket := range os.Args[1:] {
		sockets <- socket
	}
	close(sockets)
	group.Wait()
}

// Floor is the least that asking many runtimes costs: one gRPC dial and one CRI Status for each socket in its arguments.
package main

import (
	"context"
	"log"
	"os"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"
)

// workers is few, since opening every connection at once would cost more and so raise the floor.
const workers = 32

func main() {
	sockets := make(chan string)
	var group sync.WaitGroup
	for range workers {
		group.Go(func() {
			for socket := range sockets {
				if err := ask(socket); err != nil {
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

func ask(socket string) error {
	conn, err := grpc.NewClient("unix://"+socket, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return err
	}
	defer conn.Close()
	_, err = runtimeapi.NewRuntimeServiceClient(conn).Status(context.Background(), &runtimeapi.StatusRequest{})
	return err
}

// Floor is the least that asking many runtimes costs: for each socket in its arguments, one gRPC dial and the
// three calls of a probe, sent together.
package main

import (
	"context"
	"errors"
	"log"
	"os"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/types/known/emptypb"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"
)

// workers is few, since opening every connection at once would cost more and so raise the floor.
const workers = 32

var methods = []string{
	runtimeapi.RuntimeService_Version_FullMethodName,
	runtimeapi.ImageService_ImageFsInfo_FullMethodName,
	runtimeapi.RuntimeService_Status_FullMethodName,
}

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
	var streams []grpc.ClientStream
	for _, method := range methods {
		stream, err := conn.NewStream(context.Background(), &grpc.StreamDesc{}, method)
		if err != nil {
			return err
		}
		// The three requests have no field that must be set.
		if err := stream.SendMsg(&emptypb.Empty{}); err != nil {
			return err
		}
		streams = append(streams, stream)
	}
	return errors.Join(
		streams[0].RecvMsg(&runtimeapi.VersionResponse{}),
		streams[1].RecvMsg(&runtimeapi.ImageFsInfoResponse{}),
		streams[2].RecvMsg(&runtimeapi.StatusResponse{}))
}

// Package bare makes a probe's three CRI calls with gRPC alone. It is the least that a probe can cost.
package bare

import (
	"context"
	"errors"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/types/known/emptypb"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"
)

var methods = []string{
	runtimeapi.RuntimeService_Version_FullMethodName,
	runtimeapi.ImageService_ImageFsInfo_FullMethodName,
	runtimeapi.RuntimeService_Status_FullMethodName,
}

// Probe makes the calls on a new connection.
func Probe(ctx context.Context, endpoint string) error {
	conn, err := grpc.NewClient(endpoint, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return err
	}
	defer conn.Close()
	return Calls(ctx, conn)
}

// Calls sends the calls together, and waits for their answers.
func Calls(ctx context.Context, conn *grpc.ClientConn) error {
	var streams []grpc.ClientStream
	for _, method := range methods {
		stream, err := conn.NewStream(ctx, &grpc.StreamDesc{}, method)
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

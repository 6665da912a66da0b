package readinesstest

import (
	"cmp"
	"fmt"
	"net"
	"strings"
	"time"

	introspection "github.com/containerd/containerd/api/services/introspection/v1"
	version "github.com/containerd/containerd/api/services/version/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/runtimewait/runtimewait/readiness"
)

func (d daemon) grpcServer() (serve func(net.Listener) error, stop func()) {
	// One handler takes every service, so that Set can add and remove them.
	server := grpc.NewServer(grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
		var request emptypb.Empty // it keeps the fields that it does not know
		if err := stream.RecvMsg(&request); err != nil {
			return err
		}
		b, err := d.stall(stream.Context())
		if err != nil {
			return err
		}
		name, _ := grpc.MethodFromServerStream(stream)
		service, method, _ := strings.Cut(strings.TrimPrefix(name, "/"), "/")
		answer, err := d.answer(b, service, method, request.ProtoReflect().GetUnknown())
		if err != nil {
			return err
		}
		return stream.SendMsg(answer)
	}))
	return server.Serve, server.Stop
}

func (d daemon) answer(b Behavior, service, method string, request []byte) (proto.Message, error) {
	isContainerd := d.api == readiness.Containerd
	criVersion := "v1"
	if b.V1Alpha2Only {
		criVersion = "v1alpha2"
	}
	if isContainerd {
		b.Name = cmp.Or(b.Name, "containerd")
		b.Version = cmp.Or(b.Version, "v2.1.0")
	}
	isVersion1 := isContainerd && strings.HasPrefix(strings.TrimPrefix(b.Version, "v"), "1.")
	switch {
	case b.ServerError != "":
		return nil, status.Error(codes.Internal, b.ServerError)
	case isContainerd && service == "containerd.services.version.v1.Version":
		return &version.VersionResponse{Version: b.Version}, nil
	case isContainerd && service == "containerd.services.introspection.v1.Introspection" && method == "Plugins":
		return plugins(b), nil
	case !strings.HasPrefix(service, "runtime."+criVersion+"."), b.DisableCRI, b.PluginError != "":
		return nil, status.Errorf(codes.Unimplemented, "unknown service %s", service)
	case time.Now().Before(d.readyAt) && isVersion1:
		return nil, status.Error(codes.Unknown, "server is not initialized yet")
	case time.Now().Before(d.readyAt):
		return nil, status.Error(codes.Unavailable, "server is not initialized yet: unavailable")
	case method == "Status":
		response := criStatus(b.Conditions)
		if isContainerd && b.CgroupDriver != "" {
			response.Info = map[string]string{"config": fmt.Sprintf(containerdConfig, b.CgroupDriver == "systemd")}
		}
		return response, nil
	case method == "RuntimeConfig" && b.CgroupDriver != "" && !isVersion1:
		driver := runtimeapi.CgroupDriver(runtimeapi.CgroupDriver_value[strings.ToUpper(b.CgroupDriver)])
		return &runtimeapi.RuntimeConfigResponse{Linux: &runtimeapi.LinuxRuntimeConfiguration{CgroupDriver: driver}}, nil
	case method == "ImageFsInfo":
		return &runtimeapi.ImageFsInfoResponse{}, nil
	case method == "Version":
		return &runtimeapi.VersionResponse{
			Version: "0.1.0", RuntimeName: cmp.Or(b.Name, "cri-o"), RuntimeVersion: cmp.Or(b.Version, "1.34.0"), RuntimeApiVersion: criVersion,
		}, nil
	}
	response, err := d.pods.answer(b, isContainerd, method, request)
	if response != nil || err != nil {
		return response, err
	}
	return nil, status.Errorf(codes.Unimplemented, "unknown method %s for service %s", method, service)
}

const containerdConfig = `{"containerd": {"defaultRuntimeName": "runc", "runtimes": {"runc": {"runtimeType": "io.containerd.runc.v2", "options": {"SystemdCgroup": %t}}}}}`

func criStatus(conditions []readiness.Condition) *runtimeapi.StatusResponse {
	if conditions == nil {
		conditions = []readiness.Condition{
			{Type: runtimeapi.RuntimeReady, Status: true},
			{Type: runtimeapi.NetworkReady, Reason: "NetworkPluginNotReady", Message: "Network plugin returns error: cni plugin not initialized"},
		}
	}
	answer := &runtimeapi.RuntimeStatus{}
	for _, c := range conditions {
		answer.Conditions = append(answer.Conditions, &runtimeapi.RuntimeCondition{Type: c.Type, Status: c.Status, Reason: c.Reason, Message: c.Message})
	}
	return &runtimeapi.StatusResponse{Status: answer}
}

func plugins(b Behavior) *introspection.PluginsResponse {
	// As on 2.x, this one loads even when CRI is disabled.
	list := []*introspection.Plugin{{Type: "io.containerd.cri.v1", ID: "runtime"}}
	if !b.DisableCRI {
		cri := &introspection.Plugin{Type: "io.containerd.grpc.v1", ID: "cri"}
		if b.PluginError != "" {
			cri.InitErr = status.New(codes.Unknown, b.PluginError).Proto()
		}
		list = append(list, cri)
	}
	return &introspection.PluginsResponse{Plugins: list}
}

package readinesstest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"time"

	introspection "github.com/containerd/containerd/api/services/introspection/v1"
	version "github.com/containerd/containerd/api/services/version/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/types/known/emptypb"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/runtimewait/runtimewait/dockerapi"
)

// runTool is the node's crictl, ctr and docker, as far as package readiness uses them.
func (n *Node) runTool(ctx context.Context, argv []string, stdin string, stdout, stderr io.Writer) error {
	if len(argv) > 2 && argv[0] == "timeout" {
		argv = argv[2:]
	}
	if len(argv) == 0 || !slices.Contains([]string{"crictl", "ctr", "docker"}, argv[0]) {
		fmt.Fprintln(stderr, "executable file not found in $PATH")
		return exitCode(127)
	}
	if i := slices.Index(argv, "--timeout"); i > 0 && i+1 < len(argv) {
		limit, _ := time.ParseDuration(argv[i+1]) // an invalid one ends it at once
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, limit)
		defer cancel()
	}
	var output string
	conn, err := grpc.NewClient("passthrough:///runtime", grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return n.dialRuntime(ctx) }))
	if err == nil {
		defer conn.Close()
		switch argv[0] {
		case "crictl":
			output, err = crictl(ctx, runtimeapi.NewRuntimeServiceClient(conn), argv, stdin)
		case "ctr":
			output, err = ctr(ctx, conn, argv)
		default:
			output, err = n.docker(ctx)
		}
	}
	if err != nil {
		fmt.Fprintf(stderr, "%s: %v\n", argv[0], err)
		return exitCode(1)
	}
	fmt.Fprintln(stdout, output)
	return nil
}

func (n *Node) dialRuntime(ctx context.Context) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "unix", n.runtime.path)
}

func crictl(ctx context.Context, client runtimeapi.RuntimeServiceClient, argv []string, stdin string) (string, error) {
	has := func(word string) bool { return slices.Contains(argv, word) }
	id := argv[len(argv)-1]
	switch {
	case has("info"):
		response, err := client.Status(ctx, &runtimeapi.StatusRequest{Verbose: true})
		return fmt.Sprintf(`{"status": %s, "config": %s}`, protojson.Format(response.GetStatus()), cmp.Or(response.GetInfo()["config"], "{}")), err
	case has("runtime-config"):
		response, err := client.RuntimeConfig(ctx, &runtimeapi.RuntimeConfigRequest{})
		return "cgroup driver: " + response.GetLinux().GetCgroupDriver().String(), err
	case has("pods"):
		response, err := client.ListPodSandbox(ctx, &runtimeapi.ListPodSandboxRequest{})
		return protojson.Format(response), err
	case has("runp"):
		var config runtimeapi.PodSandboxConfig
		if err := json.Unmarshal([]byte(stdin), &config); err != nil {
			return "", err
		}
		response, err := client.RunPodSandbox(ctx, &runtimeapi.RunPodSandboxRequest{Config: &config})
		return response.GetPodSandboxId(), err
	case has("inspectp"):
		response, err := client.PodSandboxStatus(ctx, &runtimeapi.PodSandboxStatusRequest{PodSandboxId: id, Verbose: true})
		return fmt.Sprintf(`{"status": {"state": %q}, "info": %s}`, response.GetStatus().GetState(), cmp.Or(response.GetInfo()["info"], "{}")), err
	case has("create"): // its last arguments are the pod and two files
		var config runtimeapi.ContainerConfig
		if err := json.Unmarshal([]byte(stdin), &config); err != nil {
			return "", err
		}
		response, err := client.CreateContainer(ctx, &runtimeapi.CreateContainerRequest{PodSandboxId: argv[len(argv)-3], Config: &config})
		return response.GetContainerId(), err
	case has("start"):
		_, err := client.StartContainer(ctx, &runtimeapi.StartContainerRequest{ContainerId: id})
		return id, err
	case has("inspect"):
		response, err := client.ContainerStatus(ctx, &runtimeapi.ContainerStatusRequest{ContainerId: id})
		return fmt.Sprintf(`{"status": {"state": %q}}`, response.GetStatus().GetState()), err
	case has("stopp"):
		_, err := client.StopPodSandbox(ctx, &runtimeapi.StopPodSandboxRequest{PodSandboxId: id})
		return "", err
	case has("rmp"):
		_, err := client.RemovePodSandbox(ctx, &runtimeapi.RemovePodSandboxRequest{PodSandboxId: id})
		return "", err
	}
	v, err := client.Version(ctx, &runtimeapi.VersionRequest{})
	return fmt.Sprintf("RuntimeName: %s\nRuntimeVersion: %s\nRuntimeApiVersion: %s", v.GetRuntimeName(), v.GetRuntimeVersion(), v.GetRuntimeApiVersion()), err
}

func ctr(ctx context.Context, conn *grpc.ClientConn, argv []string) (string, error) {
	if !slices.Contains(argv, "plugins") {
		response, err := version.NewVersionClient(conn).Version(ctx, &emptypb.Empty{})
		return "Server:\n  Version: " + response.GetVersion(), err
	}
	response, err := introspection.NewIntrospectionClient(conn).Plugins(ctx, &introspection.PluginsRequest{})
	var listing strings.Builder
	for _, p := range response.GetPlugins() {
		fmt.Fprintf(&listing, "Type: %s\nID: %s\n  Message: %s\n", p.GetType(), p.GetID(), p.GetInitErr().GetMessage())
	}
	return listing.String(), err
}

// docker prints one object that serves for both docker version and docker info.
func (n *Node) docker(ctx context.Context) (string, error) {
	conn, err := n.dialRuntime(ctx)
	if err != nil {
		return "", err
	}
	client := dockerapi.NewClient(conn, "http://docker")
	defer client.Close()
	engine, err := client.Ping(ctx)
	var refusal *dockerapi.ServerError
	if errors.As(err, &refusal) {
		return "", fmt.Errorf("Error response from daemon: %s", refusal.Message)
	}
	if err != nil {
		return "", fmt.Errorf("error during connect: %w", err)
	}
	driver, err := client.CgroupDriver(ctx)
	return fmt.Sprintf(`{"Version": %q, "ServerVersion": %[1]q, "ApiVersion": %q, "CgroupDriver": %q}`, engine.Version, engine.APIVersion, driver), err
}

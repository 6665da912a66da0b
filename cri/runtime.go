package cri

import (
	"context"
	"errors"
	"time"

	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"
)

// Condition is one of a runtime's conditions, such as RuntimeReady.
type Condition struct {
	Type    string
	Status  bool
	Reason  string
	Message string
}

// Status is a runtime's answer to CRI Status and Version.
type Status struct {
	// APIVersion is "v1", or "v1alpha2" for a runtime that has no v1.
	APIVersion string
	// Runtime and Version are empty if the runtime did not answer Version.
	Runtime, Version string
	Conditions       []Condition
	// Info is set by [Client.VerboseStatus]. It can hold registry passwords.
	Info map[string]string
}

// versionGrace is how much longer than Status the Version request may take.
const versionGrace = 250 * time.Millisecond

// Status requests the runtime's conditions, name and version.
func (c *Client) Status(ctx context.Context) (Status, error) { return c.status(ctx, false) }

// VerboseStatus is [Client.Status] with the runtime's configuration.
func (c *Client) VerboseStatus(ctx context.Context) (Status, error) { return c.status(ctx, true) }

func (c *Client) status(ctx context.Context, verbose bool) (status Status, err error) {
	defer func() { c.connection().State().StatusFailed.Store(err != nil) }()
	status, err = c.statusIn(ctx, "v1", verbose)
	if !isUnimplemented(err) {
		return status, err
	}
	// Only now: a v1alpha2 call makes containerd record a deprecation warning. The messages are the same.
	status, oldErr := c.statusIn(ctx, "v1alpha2", verbose)
	if isUnimplemented(oldErr) {
		return status, err
	}
	return status, oldErr
}

func (c *Client) statusIn(ctx context.Context, apiVersion string, verbose bool) (Status, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	service := "/runtime." + apiVersion + ".RuntimeService/"

	// Both go at once, so that a slow runtime costs its delay once. A runtime that is initializing would refuse both.
	var version runtimeapi.VersionResponse
	requestVersion := func() error { return c.call(ctx, service+"Version", &runtimeapi.VersionRequest{}, &version) }
	versionErr, together := make(chan error, 1), !c.connection().State().StatusFailed.Load()
	if together {
		go func() { versionErr <- requestVersion() }()
	}

	var response runtimeapi.StatusResponse
	began := time.Now()
	if err := c.call(ctx, service+"Status", &runtimeapi.StatusRequest{Verbose: verbose}, &response); err != nil {
		return Status{}, err
	}
	timer := time.AfterFunc(versionGrace+time.Since(began), cancel)
	defer timer.Stop()
	if answer := new(ServerError); !together || errors.As(<-versionErr, &answer) {
		_ = requestVersion() // the first may have come a moment before the runtime finished initializing
	}

	status := Status{APIVersion: apiVersion, Runtime: version.GetRuntimeName(), Version: version.GetRuntimeVersion(), Info: response.GetInfo()}
	for _, c := range response.GetStatus().GetConditions() {
		status.Conditions = append(status.Conditions, Condition{c.GetType(), c.GetStatus(), c.GetReason(), c.GetMessage()})
	}
	return status, nil
}

// CgroupDriver requests RuntimeConfig. It returns "systemd" or "cgroupfs", or "" if the runtime does not say.
func (c *Client) CgroupDriver(ctx context.Context) (string, error) {
	var response runtimeapi.RuntimeConfigResponse
	err := c.call(ctx, runtimeapi.RuntimeService_RuntimeConfig_FullMethodName, &runtimeapi.RuntimeConfigRequest{}, &response)
	switch {
	case isUnimplemented(err):
		return "", nil
	case err != nil || response.GetLinux() == nil: // an absent Linux would read as the zero value, systemd
		return "", err
	}
	return map[runtimeapi.CgroupDriver]string{
		runtimeapi.CgroupDriver_SYSTEMD:  "systemd",
		runtimeapi.CgroupDriver_CGROUPFS: "cgroupfs",
	}[response.GetLinux().GetCgroupDriver()], nil
}

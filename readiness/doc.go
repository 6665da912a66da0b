// Package readiness waits until a container runtime can be used, returns the moment it can,
// and otherwise says why not and what to do.
//
//	ctx, cancel := context.WithTimeout(ctx, time.Minute)
//	defer cancel()
//	err := readiness.WaitForRuntime(ctx, "unix:///run/containerd/containerd.sock")
//
// [WaitForAll] waits for many runtimes, [Check] probes once, and [Watch] reports every change.
// The package prints nothing. To say why a runtime is not ready, a failing call starts processes that only read:
// a shell on this machine or on the node, after about 2 s, and at once for [Check]. [WithoutDiagnosis] turns that off.
//
// To link fewer modules, use [github.com/runtimewait/runtimewait/cri.Wait] for one local CRI socket, or
// [github.com/runtimewait/runtimewait/dockerapi.Wait] for a Docker client. They have no options and no diagnosis.
//
// There are three levels of proof. By default, the runtime answers. With [Preflight], no known
// misconfiguration is found either. With [WithTestPod], a pod has run a container.
//
// # Endpoints
//
//	/run/x.sock, ./x.sock, unix:///run/x.sock   a socket
//	npipe:////./pipe/x                          a Windows pipe
//	tcp://host:port, http://…, https://…        with Docker's TLS and proxy variables
//	container://NAME[/socket]                   inside a kind, CAPD or k3d node
//	ssh://[user@]host[:port][/socket][?sudo]    through the system's ssh
//	auto                                        from a variable, a file, or the well-known sockets
//
// # What ready means
//
// For [CRI], Version, ImageFsInfo and Status succeed, and RuntimeReady is true. For [Containerd], its Version answers.
// For [Docker], /_ping answers 200 with an Api-Version header. Without [WithAPI] the server's answers
// decide which applies, and a containerd that serves no CRI is not ready: kubeadm would fail on it.
// If a wait has seen a daemon die, or has found a dead one's socket, the next has to stay up for 1 s.
//
// # Errors
//
// A nil error means ready, and nothing else does. Every other is an [*Error], with a [Reason], the
// runtime's own words and a hint. [errors.Is] finds in it the context's error, and causes such as
// [io/fs.ErrNotExist] and [io/fs.ErrPermission]. If the context ended with a cause of your own
// (see [context.WithCancelCause]), the error's text has that too.
//
// # Giving up
//
// The only deadline is the context's. A wait lasts until then even for a permanent reason, such as a disabled CRI plugin,
// since a provisioner may repair it. With no deadline, it gives up when one permanent reason has held for a minute.
// [ReasonContainerExited] and [ReasonServiceFailed] end any wait after 5 s. [WithFailFast] sets another time.
//
// # Panics
//
// A panic in a function that the caller has passed in, TLS callbacks included, is raised again in the
// caller's goroutine with the same value. If it crashes the program, the output shows the stack of the
// first panic too. A [runtime.Error] is wrapped in another, whose text has that stack.
//
// # Fake time
//
// Inside [testing/synctest], a wait works with a missing socket, [WithDialer] and [WithExec]. But the fake
// clock stands still while any goroutine of the bubble is blocked on a real socket, such as a
// readinesstest server that was started inside the bubble.
package readiness

// Package readiness waits until a container runtime can be used, returns the moment it can,
// and otherwise says why not and what to do.
//
//	ctx, cancel := context.WithTimeout(ctx, time.Minute)
//	defer cancel()
//	err := readiness.WaitForRuntime(ctx, "unix:///run/containerd/containerd.sock")
//
// [WaitForAll] waits for many runtimes, [Check] probes once, and [Watch] reports every change.
// The package prints nothing.
//
// There are three levels of proof. By default, the runtime answers. With [Preflight], no known
// misconfiguration is found either. With [WithTestPod], a pod has started.
//
// # Endpoints
//
//	/run/x.sock, ./x.sock, unix:///run/x.sock   a socket
//	npipe:////./pipe/x                          a Windows pipe
//	tcp://host:port, http://…, https://…        with Docker's TLS and proxy variables
//	container://NAME[/socket]                   inside a kind, CAPD or k3d node
//	ssh://[user@]host[:port][/socket][?sudo]    through the system's ssh
//	auto                                        from the environment, or the well-known sockets
//
// # What ready means
//
// For [CRI], Status has RuntimeReady, and it is true. For [Containerd], its Version answers. For
// [Docker], /_ping answers 200 with an Api-Version header. Without [WithAPI] the server's answers
// decide which applies, and a containerd that serves no CRI is not ready: kubeadm would fail on it.
//
// # Errors
//
// A nil error means ready, and nothing else does. Every other is an [*Error], with a [Reason], the
// runtime's own words and a hint. [errors.Is] finds in it the context's error, and causes such as
// [io/fs.ErrNotExist] and [io/fs.ErrPermission].
//
// The only deadline is the context's. A wait ends before it when one permanent reason,
// such as a disabled CRI plugin, has held for 5 s: see [WithFailFast].
//
// A panic in a function that the caller has passed in is raised again in the caller's goroutine.
package readiness

package probe

// Diagnosis is what a node has said about a daemon that is not serving.
type Diagnosis struct {
	// Cause leads the message, and Hint replaces the fault's usual one, for which it may have {usual}. Either may be empty.
	Cause, Hint string
	// FollowsAnswer says that the daemon has answered. Its answer then leads the message, and Cause only adds to it.
	FollowsAnswer bool
	// ReadLog, the command that shows the daemon's log, and NoSystemd make the usual hint fit the node.
	ReadLog   string
	NoSystemd bool
	// Service has no Unit unless one is known to own the socket.
	Service
}

// Service is a systemd unit. readiness.Service documents the fields.
type Service struct {
	Unit, State string
	Restarts    int
	LastError   string
}

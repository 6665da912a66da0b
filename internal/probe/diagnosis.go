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
	// Unit is the systemd unit that owns the socket, or "". The other fields describe it.
	Unit, State, LastError string
	Restarts               int
}

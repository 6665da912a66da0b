package call

import (
	"sync"

	"github.com/runtimewait/runtimewait/internal/diagnose"
	"github.com/runtimewait/runtimewait/internal/wait"
)

// maxLocalDiagnoses is how many of this machine's sockets one call diagnoses. Each takes a shell, again and again.
const maxLocalDiagnoses = 16

// diagnosisConfig reports false if no diagnosis is wanted, or no daemon can be known to own the socket.
func (w *waiter) diagnosisConfig() (config diagnose.Config, possible bool) {
	chosen := &w.call.config
	host := w.target.Host()
	subject := w.target.Subject()
	isThisMachine := subject.Local
	if loopback := w.target.Loopback(); loopback != nil {
		host = loopback
		isThisMachine = true
	}
	if chosen.NoDiagnosis || host == nil || subject.OS != "linux" {
		return config, false
	}

	config = diagnose.Config{
		Node: host.Node, NodeName: host.Name, Unique: host.Unique, Suspects: w.target.Suspects,
		Once: chosen.Loop.Mode == wait.Once, FailOnDeadService: chosen.FailOnDeadService,
		LogFile: chosen.LogFile, TestPod: chosen.Target.TestPod,
	}
	// A login alone may take longer than a single attempt is allowed, so there the diagnosis has its own time.
	if !host.NeedsLogin {
		config.OnceLimit = wait.OnceTimeout
	}
	if isThisMachine {
		config.Allowed = w.call.admitLocalDiagnosis()
	}
	return config, true
}

// admitLocalDiagnosis returns the function that says whether one socket of this machine may be diagnosed now.
func (c *call) admitLocalDiagnosis() func() bool {
	admitted := sync.OnceValue(func() bool { return c.localDiagnoses.Add(1) <= maxLocalDiagnoses })
	// A shell would slow down the sockets that are queueing for their first attempt.
	return func() bool { return !c.isQueueing() && admitted() }
}

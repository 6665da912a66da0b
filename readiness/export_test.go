package readiness

import "github.com/runtimewait/runtimewait/internal/testutil/testmachine"

// OnTestMachine keeps a call away from this machine's own sockets, settings and processes.
func OnTestMachine() Option {
	machine := testmachine.Options()
	return func(o *options) error {
		o.config.Target.Root = machine.Root
		o.config.Target.ThisMachine = machine.ThisMachine
		return nil
	}
}

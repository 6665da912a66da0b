package call

import (
	"context"
	"io"
	"runtime"
	"slices"
	"testing"

	"github.com/runtimewait/runtimewait/internal/diagnose"
	"github.com/runtimewait/runtimewait/internal/target"
)

// diagnosisConfigs resolves count endpoints, and returns the configs of those that can be diagnosed.
func diagnosisConfigs(count int, config Config) (configs []diagnose.Config) {
	for _, w := range newCall(context.Background(), slices.Repeat([]string{"/x.sock"}, count), config).waiters {
		if config, possible := w.diagnosisConfig(); possible {
			configs = append(configs, config)
		}
	}
	return configs
}

var onANode = target.Options{ExecNode: "node", Exec: func(context.Context, []string, io.Writer, io.Writer) error { return io.EOF }}

func TestOnlyDiagnosesOfThisMachineAreLimited(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux is diagnosed")
	}
	const endpoints, rounds = 100, 2
	allowed := func(options target.Options) (inspections int) {
		for _, config := range diagnosisConfigs(endpoints, Config{Target: options}) {
			for range rounds {
				if config.Allowed == nil || config.Allowed() {
					inspections++
				}
			}
		}
		return inspections
	}
	if local, remote := allowed(target.Options{}), allowed(onANode); local != maxLocalDiagnoses*rounds || remote != endpoints*rounds {
		t.Errorf("%d local and %d remote inspections are allowed, want %d and %d", local, remote, maxLocalDiagnoses*rounds, endpoints*rounds)
	}
}

package criconfig

import (
	"strings"
	"testing"
)

func TestUsesSystemd(t *testing.T) {
	const handlers = `"runtimes": {"runc": {"options": {"SystemdCgroup": true}}, "other": {"options": {}}}`
	for config, want := range map[string]bool{
		``: false,
		`{"containerd": {"defaultRuntimeName": "runc", ` + handlers + `}}`:                                             true,
		`{"containerd": {"defaultRuntimeName": "other", ` + handlers + `}}`:                                            false,
		`{"systemdCgroup": true, "containerd": {"defaultRuntime": {"runtimeType": "io.containerd.runtime.v1.linux"}}}`: true,
		`{"systemdCgroup": true, "containerd": {"defaultRuntime": {"runtimeType": "io.containerd.runc.v2"}}}`:          false,
		`{"crio": {"CgroupManagerName": "systemd"}}`:                                                                   true,
		`{"crio": {"CgroupManagerName": "cgroupfs"}}`:                                                                  false,
	} {
		if got, err := Parse(map[string]string{"config": config}); err != nil || got.UsesSystemd() != want {
			t.Errorf("%s: want %t, got %t and %v", config, want, got.UsesSystemd(), err)
		}
	}
}

func TestAnErrorQuotesNothing(t *testing.T) {
	if _, err := Parse(map[string]string{"config": `{"cni": {"confDir": 31337}}`}); err == nil || strings.Contains(err.Error(), "31337") {
		t.Errorf("got %v, want an error without the value", err)
	}
}

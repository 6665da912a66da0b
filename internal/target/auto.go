package target

import (
	"fmt"

	"github.com/runtimewait/runtimewait/internal/discover"
	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/runtimes"
)

// newAuto resolves "auto" on this machine: the first setting that names a runtime, or else the well-known sockets.
func newAuto(b *base, o *Options) (variant, error) {
	setting, err := discover.FromSettings(o.Root, b.subject.API)
	if err != nil {
		return nil, fault.From(err, fault.BadSetting)
	}
	var t variant
	if setting == nil {
		b.subject.Source = discover.WellKnown
		b.config.Discover = true
		t = newLocal(b, o, runtimes.LocalSockets(o.Root, b.subject.API)...)
	} else {
		b.subject.Name = setting.Endpoint.String()
		b.subject.Source = setting.Source
		b.subject.API = setting.API
		t, err = newAddress(b, *setting, o)
	}
	if comesAfterDockerConfig(setting, b.subject.API) {
		b.noteIgnoredDockerConfig()
	}
	return t, err
}

func (b *base) noteIgnoredDockerConfig() {
	if ignored := discover.IgnoredDockerConfig(); ignored != nil {
		b.subject.Note += fmt.Sprintf(" (Docker's config was ignored, as the docker CLI ignores it: %v)", ignored)
	}
}

// comesAfterDockerConfig reports whether a valid config.json could have named another engine than the one found.
func comesAfterDockerConfig(found *discover.Setting, api string) bool {
	if found == nil {
		return api == "" || api == runtimes.Docker
	}
	return found.Source == "CONTAINER_HOST"
}

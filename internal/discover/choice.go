// Package discover decides which runtime is meant when no socket is named: the one that the next command
// will use, or else the one that a variable or a file names, or else the first of the well-known sockets.
package discover

import (
	"cmp"
	"errors"
	"slices"

	"github.com/runtimewait/runtimewait/internal/endpoint"
	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/kubeadm"
	"github.com/runtimewait/runtimewait/internal/runtimes"
	"github.com/runtimewait/runtimewait/internal/text"
)

// WellKnown is the source of an endpoint that no setting names.
const WellKnown = "well-known sockets"

// Choice is what the settings say at one moment. The zero value says nothing.
type Choice struct {
	// API is empty if any will do.
	API string
	// Named is the runtime that a flag, a variable or a file names. If it is nil, the first ready one of Sockets is meant.
	Named   *Setting
	Sockets []runtimes.Socket
	// Problem, if set, says why nothing can be chosen: a setting is invalid, or names something that is not there yet.
	Problem *fault.Error
	// PassedOver has a sentence for each file that might have named another runtime, but could not be used.
	PassedOver []string

	// Env is that of the next command.
	Env Env
	// Program is the next command's name, if it is a known one.
	Program string
	// NeedsNoRuntime is set for a program that runs containers by itself.
	NeedsNoRuntime bool
	// Warnings are about the next command's arguments.
	Warnings []string

	// Kubeadm is set if kubeadm is next.
	Kubeadm *kubeadm.Config
	// OnlyOne says that kubeadm will refuse to choose if several of Sockets accept connections.
	OnlyOne bool
}

// Choose returns the runtime for "auto" on this machine. api is the caller's, or "", and next is what the next command will use.
func Choose(api string, next Choice) Choice {
	if next.HasSocketFor(api) {
		next.API = cmp.Or(api, next.API)
		return next
	}
	choice := Choice{API: cmp.Or(api, next.API), Env: next.Env, Kubeadm: next.Kubeadm, PassedOver: slices.Clone(next.PassedOver)}
	if !choice.readFirst(settings) {
		choice.Sockets = runtimes.SocketsIn(choice.Env.Root, choice.API, choice.Env.get)
	}
	return choice
}

// apiSource is a setting that names a runtime for one API.
type apiSource struct {
	api  string
	read source
}

// settings are in their order of precedence: every variable outranks every file.
var settings = []apiSource{
	{runtimes.CRI, criVariable},
	{runtimes.Containerd, containerdVariable},
	{runtimes.Docker, dockerVariables},
	{runtimes.Docker, podmanVariable},
	{runtimes.CRI, crictlConfig},
	{runtimes.Docker, dockerCurrentContext},
}

// HasSocketFor reports whether the choice says where to wait for api, which may be "".
// CRI and containerd's API share their sockets, and Docker's has others.
func (c *Choice) HasSocketFor(api string) bool {
	saysWhere := c.Named != nil || c.Sockets != nil || c.Problem != nil
	return saysWhere && (api == "" || (api == runtimes.Docker) == (c.API == runtimes.Docker))
}

// Candidates returns the named runtime, or else the sockets to choose from.
func (c *Choice) Candidates() []runtimes.Socket {
	if c.Named != nil {
		return []runtimes.Socket{{Endpoint: c.Named.Endpoint, APIs: []string{c.API}}}
	}
	return c.Sockets
}

// Dials reports whether e is one of the candidates.
func (c *Choice) Dials(e endpoint.Endpoint) bool {
	return slices.ContainsFunc(c.Candidates(), func(s runtimes.Socket) bool { return s.IsSameAs(e) })
}

// readFirst takes the first of the sources for c's API that settles the choice, and reports whether there was one.
func (c *Choice) readFirst(sources []apiSource) bool {
	for _, s := range sources {
		if c.API != "" && c.API != s.api {
			continue
		}
		if c.read(s.read) {
			c.API = s.api
			return true
		}
	}
	return false
}

// read takes what one source says, and reports whether that settles the choice.
func (c *Choice) read(from source, args ...flag) bool {
	setting, err := from(c.Env, args)
	var unusable passedOver
	if errors.As(err, &unusable) {
		c.PassedOver = append(c.PassedOver, text.Sanitize(unusable.Error()))
	} else if err != nil {
		c.Problem = fault.From(err, fault.BadSetting)
		return true
	}
	c.Named = setting
	return setting != nil
}

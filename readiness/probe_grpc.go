package readiness

import (
	"context"
	"errors"
	"io"

	"google.golang.org/grpc/codes"

	"github.com/runtimewait/runtimewait/cri"
	"github.com/runtimewait/runtimewait/internal/dial"
	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/text"
	"github.com/runtimewait/runtimewait/preflight"
)

// grpcSession is a connection to a CRI runtime or containerd.
type grpcSession struct {
	client *cri.Client
	conn   *dial.Recorder
	api    API
}

func (p *prober) askGRPC(ctx context.Context, conn *dial.Recorder) observation {
	client, err := cri.NewClient(conn)
	if err != nil {
		return faulty(err)
	}
	s := &grpcSession{client: client, conn: conn}
	var seen observation
	if p.api == Containerd {
		seen, err = s.askContainerd(ctx)
	} else {
		seen, err = s.askCRI(ctx, p.needNetwork)
	}
	if answer := serverError(err); answer != nil && answer.Code == codes.Unimplemented {
		// Docker 29 answers so too, which the other question will show.
		seen = seen.failed(fault.FoundStranger, "a gRPC server answers here, but with neither CRI nor containerd's API: %s", text.Quote(answer.Message))
		seen.hint = "check the path or port; over TCP, containerd serves CRI only with disable_tcp_service = false"
	} else if err != nil {
		seen = unanswered(ctx, conn, dial.SpeaksHTTP2, err)
	}
	if !seen.ready() {
		s.close()
	}
	return seen
}

// askCRI returns an error only if neither a CRI runtime nor containerd answered.
func (s *grpcSession) askCRI(ctx context.Context, needNetwork bool) (observation, error) {
	s.api = CRI
	status, err := s.client.Status(ctx)
	switch answer := serverError(err); {
	case err == nil:
		return judgeStatus(status, s, needNetwork), nil
	case answer == nil:
		return observation{}, err
	case answer.Code != codes.Unimplemented:
		return judgeCRIError(answer.Message), nil
	}
	version, err := s.client.ContainerdVersion(ctx)
	if err != nil {
		return observation{}, err
	}
	plugins, err := s.client.ContainerdPlugins(ctx)
	if err != nil && serverError(err) == nil {
		return observation{}, err
	}
	seen := judgePlugins(version, plugins)
	if err != nil {
		seen.fault.Message += ", which is disabled or has failed: its list of plugins gave " + text.Quote(err.Error())
	}
	return seen, nil
}

func (s *grpcSession) askContainerd(ctx context.Context) (observation, error) {
	s.api = Containerd
	version, err := s.client.ContainerdVersion(ctx)
	switch answer := serverError(err); {
	case err == nil:
		return observation{api: Containerd, runtime: "containerd", version: version, session: s}, nil
	case answer == nil:
		return observation{}, err
	case answer.Code != codes.Unimplemented:
		return observation{api: Containerd}.failed(fault.ServerError, "the runtime answered with an error: %s", text.Quote(answer.Message)), nil
	}
	return s.askCRI(ctx, false) // to name what is there instead
}

func serverError(err error) *cri.ServerError {
	var answer *cri.ServerError
	errors.As(err, &answer)
	return answer
}

func (*grpcSession) hold(context.Context) {}

func (s *grpcSession) continues(ctx context.Context, _ session) bool {
	var err error
	if s.api == Containerd {
		_, err = s.client.ContainerdVersion(ctx)
	} else {
		_, err = s.client.Status(ctx)
	}
	return err == nil && !dial.Replaced(s.conn.Conn)
}

func (s *grpcSession) describe(ctx context.Context, facts *preflight.Runtime) error {
	if s.api != CRI {
		return nil
	}
	status, err := s.client.VerboseStatus(ctx)
	if err != nil {
		return errors.New("verbose Status failed") // its own words might quote the config
	}
	addStatus(facts, status)
	facts.CgroupDriver, err = s.client.CgroupDriver(ctx)
	return err
}

func (s *grpcSession) close() { s.client.Close() }

// speaksTTRPC asks, since a ttrpc server is silent to every other protocol. It hangs up on a user other than its own.
func (p *prober) speaksTTRPC(ctx context.Context, s socket) bool {
	const emptyRequest, responseHead = "\x00\x00\x00\x00\x00\x00\x00\x01\x01\x00", "\x00\x00\x00\x01\x02"
	conn, err := dial.One(ctx, p.route, s.Address(), dial.Stream)
	if err != nil {
		return false
	}
	defer conn.Close()
	ctx, cancel := context.WithTimeout(ctx, hedgeDelay)
	defer cancel()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	_, _ = io.WriteString(conn, emptyRequest) // reading tells whether it hung up
	header := make([]byte, len(emptyRequest))
	n, _ := io.ReadFull(conn, header)
	return string(header[4:9]) == responseHead || n == 0 && ctx.Err() == nil
}

package ssh

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/runtimewait/runtimewait/internal/fault"
)

// headStart is how long the user's own master has to answer before a login of ours starts beside it.
const headStart = time.Second

// Login makes the connection that later commands share, unless there is a live one. Where OpenSSH cannot
// share a connection, as on Windows, it does nothing and each command logs in by itself.
func (s *Shell) Login(ctx context.Context) error {
	if s.isLoggedIn(ctx) {
		return nil
	}
	s.Logout()
	config, err := s.readConfig(ctx)
	if err != nil || !config.canShare {
		return err
	}
	var conn *connection
	if isListening(ctx, config.controlPath) {
		conn, err = s.borrowOrLogIn(ctx, config)
	} else {
		conn, err = s.logInPastJumpMaster(ctx, config)
	}
	s.shared.Swap(conn).close()
	return err
}

func (s *Shell) isLoggedIn(ctx context.Context) bool {
	conn := s.shared.Load()
	if conn == nil || conn.hasEnded(ctx) {
		return false
	}
	return !conn.suspect.Load() || s.CheckConnection(ctx) == nil
}

// borrowOrLogIn returns the user's own shared connection or a new one, whichever works first. Neither can be
// given up on: the user's may be the only way in, as with a second factor, but its network link may also be dead.
func (s *Shell) borrowOrLogIn(ctx context.Context, config *hostConfig) (*connection, error) {
	began := time.Now()
	borrowed := &connection{controlPath: config.controlPath}
	checkCtx, stopCheck := context.WithCancel(ctx)
	loginCtx, stopLogin := context.WithCancel(ctx)
	defer stopLogin()

	var answered bool
	var check sync.WaitGroup
	check.Go(func() {
		defer stopCheck()
		answered = s.answers(checkCtx, config, borrowed)
		if answered {
			borrowed.loginTook = time.Since(began)
			stopLogin()
		}
	})
	select {
	case <-checkCtx.Done():
	case <-time.After(headStart):
	}
	ours, err := s.logInPastJumpMaster(loginCtx, config)
	if ours != nil {
		stopCheck()
	}
	check.Wait()

	switch {
	case ours != nil:
		return ours, nil
	case answered:
		return borrowed, nil
	case ctx.Err() != nil && err != nil && !errors.Is(err, errTimedOut):
		// The user's master may yet answer, so even a refused login is not permanent.
		return nil, fault.Newf(fault.SSHMasterSilent, "your ControlMaster for the host does not answer, and on a new login %v", err)
	}
	return nil, err
}

// CheckConnection fails if the host no longer answers on the shared connection. The next Login then makes a new one.
func (s *Shell) CheckConnection(ctx context.Context) error {
	conn := s.shared.Load()
	if conn == nil {
		return nil
	}
	// A command takes fewer round trips than the login did, but also starts the user's shell. The rest is for a busy host.
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second+max(conn.loginTook, time.Duration(s.firstStart.Load())))
	defer cancel()
	if s.answers(ctx, s.config.Load(), conn) {
		conn.suspect.Store(false)
		return nil
	}
	isCurrent := s.shared.CompareAndSwap(conn, nil)
	if isCurrent {
		conn.close()
	}
	return fault.Newf(fault.SSHUnreachable, "the ssh connection to the host has gone silent")
}

// answers reports whether a command on conn comes to an end. Any exit code will do, since the host may force another command.
func (s *Shell) answers(ctx context.Context, config *hostConfig, conn *connection) bool {
	process, err := s.startCommand(ctx, config, conn, []string{"true"}, "-n")
	if err != nil {
		return false
	}
	defer process.Close()
	_, _, err = process.Process.Wait(ctx)
	return err == nil && !conn.hasEnded(ctx)
}

// Disconnect implements [node.Shell]. The silence may have been the runtime's, so the next Login checks the connection, and replaces it only if it is dead.
func (s *Shell) Disconnect() {
	if conn := s.shared.Load(); conn != nil {
		conn.suspect.Store(true)
	}
}

// Logout ends the shared connection, unless it is the user's own.
func (s *Shell) Logout() { s.shared.Swap(nil).close() }

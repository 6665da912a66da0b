package diagnose

import (
	"strings"
	"time"
)

// This file decides when a [Diagnoser] looks at its node, and runs each look.

const (
	// A runtime that is merely late costs no command.
	diagnoseAfter = 2 * time.Second
	// A network is late for longer, since its plugin comes as pods.
	diagnoseNetworkAfter = 20 * time.Second
	diagnoseEvery        = 5 * time.Second
	// A node that had nothing to tell is asked less often.
	diagnoseRarely = 30 * time.Second
	// lastLookLead is how long before the deadline such a node is asked once more, since a daemon may have been started since.
	lastLookLead = 3 * time.Second
	// A look begins as an attempt ends, so that a quick one is over before a caller's exec function is called again.
	// If no attempt has ended for attemptGap, it begins anyway.
	attemptGap = 2 * time.Second
	// commandTimeout is the script's own limit, and time for a slow link.
	commandTimeout = 10 * time.Second
	// freshFor is how long a diagnosis is recent enough to give up on.
	freshFor = 1500 * time.Millisecond
)

// schedule sets the time of the next look. The caller holds d.mu, as for lookIn, start and judge.
func (d *Diagnoser) schedule() {
	if d.config.Once || d.looking || d.troubledSince.IsZero() {
		return
	}
	due := later(d.troubledSince.Add(diagnoseAfter), d.notUntil)
	if d.awaitsNetwork {
		due = later(due, d.symptomSince.Add(diagnoseNetworkAfter))
	}
	if due.After(d.attemptEnded) {
		due = later(due, d.attemptEnded.Add(attemptGap))
	}
	d.lookIn(time.Until(due))
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

func (d *Diagnoser) lookIn(delay time.Duration) {
	if d.timer != nil {
		d.timer.Reset(delay)
		return
	}
	d.timer = time.AfterFunc(delay, func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.start()
	})
}

// start begins a look, if one is still wanted.
func (d *Diagnoser) start() {
	if d.looking || d.ctx.Err() != nil {
		return
	}
	sockets := d.sockets
	inFirstAttempt := d.config.Once || d.attemptEnded.IsZero()
	switch {
	case inFirstAttempt && d.latest != nil, !inFirstAttempt && d.troubledSince.IsZero():
		return
	case inFirstAttempt:
		sockets = d.config.Suspects()
	}
	if sockets == nil {
		d.lookIn(diagnoseAfter) // the attempt has not reached the node yet
		return
	}
	if d.config.Allowed != nil && !d.config.Allowed() {
		d.notUntil = time.Now().Add(diagnoseEvery)
		d.schedule()
		return
	}
	if d.shared == nil {
		d.shared = joinNode(d.config.NodeName)
	}
	// Another call's look will do if it has seen the present symptom, and this call has not had it yet.
	notBefore := later(d.symptomSince, time.Now().Add(-diagnoseEvery))
	if d.latest != nil {
		notBefore = later(notBefore, d.latest.ended)
	}
	if d.troubledSince.IsZero() {
		notBefore = time.Now()
	}
	d.looking = true
	logFile := d.logFile
	d.looks.Go(func() { d.receive(d.shared.look(d.ctx, &d.config, sockets, logFile, notBefore)) })
}

func (d *Diagnoser) receive(l *look) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.looking = false
	// A look that the end of the wait cut short says less than the one before it.
	if l.cutShort && !d.config.Once {
		return
	}
	d.latest = l
	d.notUntil = l.began.Add(diagnoseEvery)
	if !d.config.Once {
		d.judge()
	}
	d.schedule()
}

// afterSilence returns when to look again at a node that had nothing to tell.
func (d *Diagnoser) afterSilence() time.Time {
	next := d.latest.began.Add(diagnoseRarely)
	deadline, hasDeadline := d.ctx.Deadline()
	lastLook := deadline.Add(-lastLookLead)
	ranScript := strings.Contains(d.latest.stdout, sectionMarker)
	if ranScript && hasDeadline && lastLook.Before(next) && lastLook.Sub(d.latest.began) >= diagnoseAfter {
		return lastLook
	}
	return next
}

// finish diagnoses a single attempt that began at the given time.
func (d *Diagnoser) finish(began time.Time) {
	d.mu.Lock()
	d.start()
	d.timer.Stop()
	d.mu.Unlock()
	if d.config.OnceLimit > 0 {
		deadline := time.AfterFunc(d.config.OnceLimit-time.Since(began), d.cancel)
		defer deadline.Stop()
	}
	d.looks.Wait()

	d.mu.Lock()
	defer d.mu.Unlock()
	if d.latest != nil {
		d.judge()
	}
}

package diagnose

import (
	"time"
)

// This file decides when a [Diagnoser] inspects its node, and runs each inspection.

const (
	// A runtime that is merely late costs no command.
	diagnoseAfter = 2 * time.Second
	// diagnoseEvery is the pause after an inspection that found something new. It doubles after each that did not.
	diagnoseEvery = 5 * time.Second
	longestPause  = 30 * time.Second
	// longestPauseToGiveUp is for a caller who wants the wait to end with the unit.
	longestPauseToGiveUp = 15 * time.Second
	// lastInspectionLead is how long before the deadline the node is asked once more, so that the final error is current.
	lastInspectionLead = 3 * time.Second
	// An inspection begins as an attempt ends, so that a quick one is over before a caller's exec function is called again.
	// If no attempt has ended for attemptGap, it begins anyway.
	attemptGap = 2 * time.Second
	// commandTimeout is the script's own limit, and time for a slow link.
	commandTimeout = 10 * time.Second
	// freshFor is how long a diagnosis is recent enough to give up on.
	freshFor = 1500 * time.Millisecond
)

// schedule sets the time of the next inspection. The caller holds d.mu, as for inspectIn, start and judge.
func (d *Diagnoser) schedule() {
	if d.config.Once || d.inspecting || d.troubledSince.IsZero() {
		return
	}
	due := later(d.troubledSince.Add(diagnoseAfter), d.notUntil)
	if deadline, ok := d.ctx.Deadline(); ok && d.latest != nil && d.inspected > 0 {
		last := deadline.Add(-lastInspectionLead)
		if last.Before(due) && last.Sub(d.latest.began) >= diagnoseAfter {
			due = last
		}
	}
	if due.After(d.attemptEnded) {
		due = later(due, d.attemptEnded.Add(attemptGap))
	}
	d.inspectIn(time.Until(due))
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

func (d *Diagnoser) inspectIn(delay time.Duration) {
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

// start begins an inspection, if one is still wanted.
func (d *Diagnoser) start() {
	if d.inspecting || d.ctx.Err() != nil {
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
		d.inspectIn(diagnoseAfter) // the attempt has not reached the node yet
		return
	}
	if d.config.Allowed != nil && !d.config.Allowed() {
		d.notUntil = time.Now().Add(diagnoseEvery)
		d.inspectIn(diagnoseEvery)
		return
	}
	if d.shared == nil {
		d.shared = joinNode(d.config.NodeName)
	}
	// Another call's inspection will do if it has seen the present symptom, and this call has not had it yet.
	notBefore := later(d.symptomSince, time.Now().Add(-diagnoseEvery))
	if d.latest != nil {
		notBefore = later(notBefore, d.latest.ended)
	}
	if d.troubledSince.IsZero() {
		notBefore = time.Now()
	}
	d.inspecting = true
	logFile := d.logFile
	d.inspections.Go(func() { d.receive(d.shared.inspect(d.ctx, &d.config, sockets, logFile, notBefore)) })
}

func (d *Diagnoser) receive(in *inspection) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.inspecting = false
	if d.config.Once {
		d.latest = in
		return
	}
	// An inspection that the end of the wait cut short says less than the one before it.
	if in.cutShort {
		return
	}
	previous := d.diagnosis
	d.latest = in
	d.inspected++
	d.judge()
	d.pause = min(2*d.pause, longestPause)
	if d.inspected == 1 || d.diagnosis.Cause != previous.Cause && !previous.crashed {
		d.pause = max(diagnoseEvery, d.shortestPause())
	}
	if d.config.FailOnDeadService {
		d.pause = min(d.pause, longestPauseToGiveUp)
	}
	d.notUntil = in.began.Add(d.pause)
	d.schedule()
}

// shortestPause grows with each inspection, so that a node whose state keeps changing is not asked all the time.
func (d *Diagnoser) shortestPause() time.Duration {
	return min(time.Duration(max(d.inspected, 1))*diagnoseAfter, longestPause)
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
	d.inspections.Wait()

	d.mu.Lock()
	defer d.mu.Unlock()
	if d.latest != nil {
		d.judge()
	}
}

package wait

import "time"

const (
	// OpenSSH 9.8 adds a penalty of 5 s for each refused login, which runs down as time passes, and bans a client that has 15 s.
	// So logins that are 6 s apart never add up.
	shortestLoginPause = 6 * time.Second
	// The pause doubles up to this, since fail2ban and the like count refusals over minutes.
	longestLoginPause = time.Minute
)

// refusedLogins decides how long to sleep after an ssh login was refused.
type refusedLogins struct {
	deadline time.Time // zero for none
	// pause is the latest, before it was fitted to the end of the wait. It is 0 before the first refusal.
	pause   time.Duration
	slowest time.Duration
}

// next is given the backoff's pause, the time until the wait gives up, and how long the refused attempt took.
func (r *refusedLogins) next(backoff, untilGivingUp, took time.Duration) time.Duration {
	r.pause = min(max(2*r.pause, shortestLoginPause), longestLoginPause)
	r.slowest = max(r.slowest, took)
	untilLastTry := max(untilGivingUp, shortestLoginPause)
	if !r.deadline.IsZero() {
		// A login that is let in has a command and a probe still to run.
		untilDeadlinesTry := time.Until(r.deadline) - time.Second - 3*r.slowest
		if untilDeadlinesTry > 0 {
			untilLastTry = min(untilLastTry, untilDeadlinesTry)
		}
	}
	// The last try takes the place of one that would come just before it. So it follows another by less
	// than the shortest pause only if the deadline leaves room for no more, and two refusals are no ban.
	pause := max(r.pause, backoff)
	if pause > untilLastTry-shortestLoginPause {
		return untilLastTry
	}
	return pause
}

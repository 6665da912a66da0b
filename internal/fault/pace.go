package fault

import "time"

// Pace changes the sleep that follows a fault. The zero value leaves it to the backoff.
type Pace struct {
	// AtLeast is the shortest sleep, to which a random part of Spread is added.
	AtLeast, Spread time.Duration
	// Strict keeps a change to the target, or the end of a grace period, from shortening that sleep.
	Strict bool
	// Every caps the default backoff, for a state whose end nothing signals.
	Every time.Duration
	// Crowding says that the call's other endpoints may have caused the fault, so that even a single attempt is repeated.
	Crowding bool
}

var (
	// OpenSSH 9.8 adds a 5 s penalty towards a ban for each refused login, and 6 s outlasts it.
	afterRefusedLogin = Pace{AtLeast: 6 * time.Second, Strict: true}
	// An sshd turns logins away when many come at once.
	afterDroppedLogin = Pace{AtLeast: time.Second / 2, Spread: time.Second, Crowding: true}
	whileInitializing = Pace{Every: 20 * time.Millisecond}
)

func (k *Kind) paced(pace Pace) *Kind {
	k.Pace = pace
	return k
}

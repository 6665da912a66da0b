package fault

import "time"

// Pace changes the sleep that follows a fault. The zero value leaves it to the backoff.
type Pace struct {
	// AtLeast is the shortest sleep, to which a random part of Spread is added.
	AtLeast, Spread time.Duration
	// RefusedLogin says that each attempt may count towards a ban, so that they have to be few.
	RefusedLogin bool
	// Every caps the default backoff, for a state whose end nothing signals.
	Every time.Duration
	// Crowding says that the call's other endpoints may have caused the fault, so that even a single attempt is repeated.
	Crowding bool
}

var (
	afterRefusedLogin = Pace{RefusedLogin: true}
	// An sshd turns logins away when many come at once.
	afterDroppedLogin = Pace{AtLeast: time.Second / 2, Spread: time.Second, Crowding: true}
	// Nothing signals the end of containerd's initialization, so this is the most that a wait lags behind it.
	whileInitializing = Pace{Every: 20 * time.Millisecond}
)

func (k *Kind) paced(pace Pace) *Kind {
	k.Pace = pace
	return k
}

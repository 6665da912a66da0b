package main

import (
	"errors"
	"strings"
	"time"

	"github.com/runtimewait/runtimewait/internal/wait"
)

// duration is a flag that takes a bare number as seconds.
type duration time.Duration

func (d *duration) Set(value string) error {
	value = strings.TrimSpace(value)
	if strings.Trim(value, "0123456789.") == "" {
		value += "s"
	}
	parsed, err := time.ParseDuration(value)
	if err != nil || parsed < 0 {
		return errors.New("write seconds, such as 30, or a duration, such as 500ms or 2m")
	}
	*d = duration(parsed)
	return nil
}

func (d *duration) String() string {
	if *d == 0 {
		return "0"
	}
	return time.Duration(*d).String()
}

func (*duration) Type() string { return "duration" }

// failFast is a duration or "off".
type failFast struct {
	grace *time.Duration // nil if the flag is not given
}

func (f *failFast) Set(value string) error {
	grace := wait.Never
	f.grace = &grace
	isOff := strings.EqualFold(strings.TrimSpace(value), "off")
	if !isOff && (*duration)(&grace).Set(value) != nil {
		return errors.New("write off, seconds, such as 5, or a duration, such as 500ms")
	}
	return nil
}

// String is used only for the default in the help, and there is none.
func (*failFast) String() string { return "" }

func (*failFast) Type() string { return "duration|off" }

package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/runtimewait/runtimewait/internal/call"
	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/verdict"
)

// slowReader takes a page at a time, as the reader of a full pipe does.
type slowReader struct {
	perPage time.Duration
	got     strings.Builder
	writes  int
}

func (r *slowReader) Write(p []byte) (int, error) {
	time.Sleep(r.perPage * time.Duration(1+(len(p)-1)/4096))
	r.writes++
	return r.got.Write(p)
}

func afterTheWait(w io.Writer) *impatientWriter {
	ended := make(chan struct{})
	close(ended)
	return &impatientWriter{w: w, ended: ended}
}

func TestASlowReaderGetsAllOfALargeDocument(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, document := range []string{strings.Repeat("a line\n", 400_000), strings.Repeat("no newline ", 10_000)} {
			reader := &slowReader{perPage: patience * 3 / 4}
			w := afterTheWait(reader)
			fmt.Fprint(w, document)
			if err := w.Flush(); err != nil || reader.got.String() != document {
				t.Errorf("it got %d of %d bytes, and the error is %v", reader.got.Len(), len(document), err)
			}
		}
	})
}

func TestAStoppedReaderIsLeftOnlyOnceTheWaitHasEnded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reader, pipe := io.Pipe()
		defer reader.Close()
		ended := make(chan struct{})
		time.AfterFunc(time.Minute, func() { close(ended) })
		w := &impatientWriter{w: pipe, ended: ended}
		began := time.Now()
		for range 3 {
			fmt.Fprintln(w, "a line")
			if err := w.Flush(); !errors.Is(err, os.ErrDeadlineExceeded) || time.Since(began) != time.Minute+lastChance {
				t.Fatalf("got %v after %s", err, time.Since(began))
			}
		}
	})
}

// When a process that was held up goes on, its timer may come just before its write.
func TestAWriteThatEndsJustAfterTheLimitIsNotLost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reader := &slowReader{perPage: patience + time.Millisecond}
		w := afterTheWait(reader)
		fmt.Fprintln(w, "the cause")
		if err := w.Flush(); err != nil || reader.got.String() != "the cause\n" {
			t.Errorf("it got %q, and the error is %v", &reader.got, err)
		}
	})
}

func TestManyLinesAreFewWrites(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reader := &slowReader{perPage: time.Millisecond}
		w := afterTheWait(reader)
		for i := range 10000 {
			fmt.Fprintln(w, "line", i)
		}
		if err := w.Flush(); err != nil || reader.writes > 50 {
			t.Errorf("there were %d writes, and the error is %v", reader.writes, err)
		}
	})
}

func TestALogOfManyEndpointsHasCounts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reader := &slowReader{}
		stderr := afterTheWait(reader)
		log := newProgress(&settings{}, make([]call.Status, 60), nil, stderr, nil)
		for i := range 59 {
			log.update(i, call.Status{Verdict: verdict.Verdict{Reason: fault.ReasonUnreachable, Message: "no route"}})
		}
		time.Sleep(3500 * time.Millisecond)
		for i := range 60 {
			log.update(i, call.Status{Ready: true, Verdict: verdict.Verdict{Reason: fault.ReasonReady}, Runtime: "cri-o", API: "cri", Elapsed: 3500 * time.Millisecond})
		}
		log.finish()
		const want = "runtimewait: [1s] 0 of 60 ready, 59 Unreachable, 1 probing\n" +
			"runtimewait: [1s] 59 of 60 endpoints Unreachable: no route\nruntimewait: [3.5s] 60 of 60 endpoints Ready: cri-o (cri)\n"
		if err := stderr.Flush(); err != nil || reader.got.String() != want {
			t.Errorf("got %v and:\n%s", err, &reader.got)
		}
	})
}

func TestALogHasEachCauseOnce(t *testing.T) {
	var got strings.Builder
	stderr := &impatientWriter{w: &got}
	log := newProgress(&settings{timeout: time.Minute}, make([]call.Status, 1), nil, stderr, nil)
	see := func(reason fault.Reason, cause, message string) {
		log.update(0, call.Status{Cause: cause, Verdict: verdict.Verdict{Endpoint: "./a", Reason: reason, Message: cause + message}})
	}
	for _, cause := range []string{"", "", "run 1 crashed; ", "run 2 crashed; ", "the disk is full; "} {
		see(fault.ReasonConnectionRefused, cause, "refused")
		see(fault.ReasonNoAnswer, cause, "hung up")
	}
	const want = `runtimewait: [0s] ./a ConnectionRefused: refused
runtimewait: [0s] ./a NoAnswer: hung up
runtimewait: [0s] ./a ConnectionRefused: run 1 crashed; refused
runtimewait: [0s] ./a ConnectionRefused: the disk is full; refused
`
	if err := stderr.Flush(); err != nil || got.String() != want {
		t.Errorf("got %v and:\n%s", err, &got)
	}
}

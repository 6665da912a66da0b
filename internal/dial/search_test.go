package dial

import (
	"context"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/runtimewait/runtimewait/internal/fault"
)

// test/e2e has a real file system that hangs.
func TestASearchGoesOnPastPathsThatHang(t *testing.T) {
	for name, c := range map[string]struct {
		paths []string
		want  []*fault.Kind
		takes time.Duration
	}{
		"none hangs":              {[]string{"missing", "live", "hung"}, []*fault.Kind{fault.SocketMissing, nil}, 0},
		"a later one accepts":     {[]string{"hung", "hung", "live", "missing"}, []*fault.Kind{fault.FileSystemSilent, fault.FileSystemSilent, nil}, 2 * patience},
		"no other accepts":        {[]string{"hung", "missing"}, []*fault.Kind{fault.FileSystemSilent, fault.SocketMissing}, longestSearch},
		"the only one hangs":      {[]string{"hung"}, []*fault.Kind{fault.FileSystemSilent}, 20 * patience},
		"a slow one is waited on": {[]string{"slow", "missing"}, []*fault.Kind{nil}, time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithTimeout(t.Context(), 20*patience-time.Millisecond)
				defer cancel()
				began := time.Now()
				outcomes := searchPaths(ctx, c.paths, func(path string) Outcome {
					switch path {
					case "missing":
						return Outcome{Refusal: Missing(path)}
					case "slow":
						time.Sleep(time.Second)
					case "hung":
						<-t.Context().Done()
					}
					conn, _ := net.Pipe()
					return Outcome{Conn: &Conn{Conn: conn}}
				})
				if took := time.Since(began); took != c.takes || len(outcomes) != len(c.want) {
					t.Fatalf("got %+v after %v", outcomes, took)
				}
				for i, o := range outcomes {
					if o.Address != c.paths[i] || (o.Conn != nil) != (c.want[i] == nil) || o.Conn == nil && o.Refusal.Kind != c.want[i] {
						t.Errorf("%s gave %+v", c.paths[i], o)
					}
				}
			})
		})
	}
}

func TestAPathThatHangsIsTriedLessAndLessOften(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := NewLocal(nil)
		tries := 0
		for range 3600 {
			if l.beginTry("hung") {
				tries++
			}
			time.Sleep(time.Second)
		}
		if tries < 2 || tries > 12 {
			t.Errorf("it was tried %d times in an hour", tries)
		}
		l.remember("hung", nil, false)
		if !l.beginTry("hung") {
			t.Error("it is not tried after it has answered")
		}
	})
}

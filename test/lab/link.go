package lab

import (
	"bytes"
	"fmt"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// Link is a network path to a TCP server on loopback, which can be slow, go silent or break.
type Link struct {
	// Address is where to connect in place of the server's.
	Address string

	mu       sync.Mutex
	accepted []time.Time
	open     []*linkConn
}

type linkConn struct {
	client, server net.Conn
	frozen         atomic.Bool
}

// NewLink returns a link to the SSHD, on which a round trip takes that long.
func NewLink(t testing.TB, roundTrip time.Duration) *Link {
	return NewLinkTo(t, "tcp", SSHAddress, roundTrip)
}

// NewLinkTo is NewLink for another server.
func NewLinkTo(t testing.TB, network, address string, roundTrip time.Duration) *Link {
	return newLink(t, func(c *linkConn) {
		// TCP's own handshake takes a round trip.
		earliest := time.Now().Add(roundTrip)
		go c.carry(c.client, c.server, earliest, roundTrip/2)
		go c.carry(c.server, c.client, earliest.Add(roundTrip/2), roundTrip/2)
	}, func() (net.Conn, error) { return net.Dial(network, address) })
}

// HungHost returns a link that accepts connections and leads nowhere.
func HungHost(t testing.TB) *Link {
	return newLink(t, func(*linkConn) {}, func() (net.Conn, error) {
		nowhere, _ := net.Pipe()
		return nowhere, nil
	})
}

func newLink(t testing.TB, serve func(*linkConn), dial func() (net.Conn, error)) *Link {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Must(t, err)
	l := &Link{Address: listener.Addr().String()}
	t.Cleanup(func() {
		listener.Close()
		l.Drop()
	})
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			server, err := dial()
			if err != nil {
				client.Close()
				continue
			}
			c := &linkConn{client: client, server: server}
			l.mu.Lock()
			l.accepted = append(l.accepted, time.Now())
			l.open = append(l.open, c)
			l.mu.Unlock()
			serve(c)
		}
	}()
	return l
}

// carry delivers each read, and the end, after the delay. Reads overlap, so the delay limits no bandwidth.
func (c *linkConn) carry(from, to net.Conn, earliest time.Time, delay time.Duration) {
	type packet struct {
		data []byte
		due  time.Time
	}
	packets := make(chan packet, 1024)
	go func() {
		defer close(packets)
		for buffer := make([]byte, 32<<10); ; {
			n, err := from.Read(buffer)
			packets <- packet{bytes.Clone(buffer[:n]), time.Now().Add(max(time.Until(earliest), 0) + delay)}
			if err != nil {
				return
			}
		}
	}()
	for p := range packets {
		time.Sleep(time.Until(p.due))
		if !c.frozen.Load() {
			_, _ = to.Write(p.data) // the other direction sees the end
		}
	}
	if !c.frozen.Load() {
		to.Close()
	}
}

// Freeze makes the present connections lose everything from now on, as a NAT that has forgotten them does. New ones work.
func (l *Link) Freeze() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, c := range l.open {
		c.frozen.Store(true)
	}
}

// Drop closes the present connections. New ones work.
func (l *Link) Drop() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, c := range l.open {
		c.client.Close()
		c.server.Close()
	}
	l.open = nil
}

// Connections returns when each was made.
func (l *Link) Connections() []time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.accepted)
}

// HungSockets returns the endpoints of that many sockets, which take connections and never answer.
func HungSockets(t testing.TB, count int) []string {
	dir := Dir(t)
	endpoints := make([]string, count)
	for i := range endpoints {
		listener, err := net.Listen("unix", fmt.Sprintf("%s/%d.sock", dir, i))
		Must(t, err)
		t.Cleanup(func() { listener.Close() })
		endpoints[i] = "unix://" + listener.Addr().String()
	}
	return endpoints
}

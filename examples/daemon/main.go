// Daemon starts a containerd of its own, runs a command once that serves CRI, and stops it again.
//
//	daemon CONFIG SOCKET COMMAND [ARG...]
package main

import (
	"context"
	"errors"
	"log"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/runtimewait/runtimewait/cri"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) < 4 {
		log.Fatal("usage: daemon CONFIG SOCKET COMMAND [ARG...]")
	}
	command := exec.Command(os.Args[3], os.Args[4:]...)
	command.Stdout = os.Stdout
	command.Stderr = os.Stderr
	if err := withContainerd(os.Args[1], os.Args[2], command.Run); err != nil {
		log.Fatal(err)
	}
}

func withContainerd(config, socket string, work func() error) error {
	daemon := exec.Command("containerd", "--config", config, "--address", socket)
	daemon.Stderr = os.Stderr
	if err := daemon.Start(); err != nil {
		return err
	}
	running, exited := context.WithCancelCause(context.Background())
	go func() {
		_ = daemon.Wait() // ProcessState says how it ended
		exited(errors.New("containerd has ended with " + daemon.ProcessState.String()))
	}()
	defer func() {
		_ = daemon.Process.Signal(syscall.SIGTERM) // it may have ended already
		<-running.Done()
	}()
	ctx, cancel := context.WithTimeout(running, time.Minute)
	defer cancel()
	if err := cri.Wait(ctx, socket); err != nil {
		return err
	}
	return work()
}

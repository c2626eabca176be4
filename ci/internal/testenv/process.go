package testenv

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
)

// Process is a program running in the background, with its output in a file.
type Process struct {
	name    string
	logPath string
	cmd     *exec.Cmd
	exited  chan struct{}
}

// Runner starts processes and keeps their files in one folder.
type Runner struct {
	Dir string
	// Detach lets the processes outlive this one, until StopDetached.
	Detach bool
}

// Start runs a program. Its log is NAME.log.
func (r Runner) Start(name, program string, args ...string) (*Process, error) {
	p := &Process{name: name, logPath: filepath.Join(r.Dir, name+".log"), cmd: exec.Command(program, args...), exited: make(chan struct{})}
	log, err := os.OpenFile(p.logPath, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	p.cmd.Stdout, p.cmd.Stderr = log, log
	// Its own session keeps Ctrl-C away from it, so that we stop things in order.
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if !r.Detach {
		dieWithParent(p.cmd.SysProcAttr)
	}
	if err := p.cmd.Start(); err != nil {
		return nil, fmt.Errorf("starting %s: %w", name, err)
	}
	go func() {
		_ = p.cmd.Wait() // the log says why it ended
		close(p.exited)
	}()
	return p, os.WriteFile(filepath.Join(r.Dir, name+".pid"), []byte(strconv.Itoa(p.PID())), 0o600)
}

// StopDetached ends what an earlier Runner left in the folder.
func (r Runner) StopDetached(ctx context.Context) error {
	files, err := filepath.Glob(filepath.Join(r.Dir, "*.pid"))
	if err != nil {
		return err
	}
	for _, file := range files {
		text, _ := os.ReadFile(file) // an unreadable file names no process
		pid, err := strconv.Atoi(string(text))
		// The number may have been reused. Each of ours has the folder among its arguments.
		ours := func() bool {
			return strings.Contains(Run(exec.Command("ps", "-ww", "-o", "command=", "-p", string(text))).Stdout, r.Dir)
		}
		if err != nil || !ours() {
			continue
		}
		_ = syscall.Kill(pid, syscall.SIGKILL) // checked below
		err = Await(ctx, "process "+string(text)+" to end", func() error {
			if ours() {
				return fmt.Errorf("%s still runs", filepath.Base(file))
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// PID is the process's ID.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Log is everything that the process has written.
func (p *Process) Log() string {
	text, _ := os.ReadFile(p.logPath) // Start created it
	return string(text)
}

// Terminate sends SIGTERM and does not wait.
func (p *Process) Terminate() { _ = p.cmd.Process.Signal(syscall.SIGTERM) }

// Exited is closed when the process has ended.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Kill ends the process at once. It accepts one that never started.
func (p *Process) Kill() {
	if p != nil {
		_ = p.cmd.Process.Kill() // it may have ended already
		<-p.exited
	}
}

// Await waits for a condition, and gives up early, quoting the log, if the process ends.
func (p *Process) Await(ctx context.Context, condition func() error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-p.exited:
			cancel()
		case <-ctx.Done():
		}
	}()
	if err := Await(ctx, p.name, condition); err != nil {
		log := p.Log()
		return fmt.Errorf("%w\nits log ends:\n%s", err, log[max(0, len(log)-2000):])
	}
	return nil
}

// Ports are handed out in turn from below the ephemeral range, so that no
// outgoing connection takes one between our check and its use.
const firstPort, portCount = 20000, 12000

var nextPort atomic.Int64

func init() { nextPort.Store(rand.Int64N(portCount)) }

// FreeAddress returns an unused loopback HOST:PORT.
func FreeAddress() string {
	for range portCount {
		address := "127.0.0.1:" + strconv.FormatInt(firstPort+nextPort.Add(1)%portCount, 10)
		if listener, err := net.Listen("tcp", address); err == nil {
			listener.Close()
			return address
		}
	}
	panic("no free port on 127.0.0.1")
}

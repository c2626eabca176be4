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
	"time"
)

// logTailBytes is how much of a process's log an error quotes.
const logTailBytes = 2000

// Runner starts processes and keeps their files in one directory.
type Runner struct {
	Dir string
	// Detach lets the processes outlive this one, until StopDetached.
	Detach bool
}

// Start runs a program in the background. Its output goes to NAME.log, and its ID to NAME.pid.
func (r Runner) Start(name, program string, args ...string) (*Process, error) {
	return r.startCommand(name, exec.Command(program, args...))
}

func (r Runner) startCommand(name string, cmd *exec.Cmd) (*Process, error) {
	logPath := filepath.Join(r.Dir, name+".log")
	logFile, err := os.OpenFile(logPath, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer logFile.Close()

	cmd.Stdout = logFile
	cmd.Stderr = logFile
	// Its own session keeps Ctrl-C away from it, so that we stop things in order.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if !r.Detach {
		dieWithParent(cmd.SysProcAttr)
	}
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("starting %s: %w", name, err)
	}

	process := &Process{name: name, logPath: logPath, cmd: cmd, exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // The log says why it ended.
		close(process.exited)
	}()

	pidFile := filepath.Join(r.Dir, name+".pid")
	pid := strconv.Itoa(process.PID())
	return process, os.WriteFile(pidFile, []byte(pid), 0o600)
}

// StopDetached ends the processes that an earlier Runner started in the same directory.
func (r Runner) StopDetached(ctx context.Context) error {
	pidFiles, err := filepath.Glob(filepath.Join(r.Dir, "*.pid"))
	if err != nil {
		return err
	}
	for _, pidFile := range pidFiles {
		pid, ok := readPID(pidFile)
		if !ok || !r.ownsProcess(pid) {
			continue
		}
		_ = syscall.Kill(pid, syscall.SIGKILL) // The wait below reports a process that survives.
		err := Await(ctx, fmt.Sprintf("process %d to end", pid), func() error {
			if r.ownsProcess(pid) {
				return fmt.Errorf("%s still runs", filepath.Base(pidFile))
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// readPID returns false for a file that names no process.
func readPID(pidFile string) (int, bool) {
	content, err := os.ReadFile(pidFile)
	if err != nil {
		return 0, false
	}
	pid, err := strconv.Atoi(string(content))
	return pid, err == nil
}

// ownsProcess reports whether a process with that ID runs and is ours, since the ID may have been reused.
// Each of ours has the Runner's directory among its arguments.
func (r Runner) ownsProcess(pid int) bool {
	ps := exec.Command("ps", "-ww", "-o", "command=", "-p", strconv.Itoa(pid))
	commandLine := Run(ps).Stdout
	return strings.Contains(commandLine, r.Dir)
}

// Process is a program running in the background, with its output in a file.
type Process struct {
	name    string
	logPath string
	cmd     *exec.Cmd
	exited  chan struct{}
}

// PID returns the process's ID.
func (p *Process) PID() int {
	return p.cmd.Process.Pid
}

// Log returns everything that the process has written.
func (p *Process) Log() string {
	content, _ := os.ReadFile(p.logPath) // Start created the file.
	return string(content)
}

// Terminate sends SIGTERM and does not wait.
func (p *Process) Terminate() {
	_ = p.cmd.Process.Signal(syscall.SIGTERM) // It may have ended already.
}

// Exited returns a channel that is closed when the process has ended.
func (p *Process) Exited() <-chan struct{} {
	return p.exited
}

// Kill ends the process at once. It does nothing to a nil Process, which is one that never started.
func (p *Process) Kill() {
	if p == nil {
		return
	}
	_ = p.cmd.Process.Kill() // It may have ended already.
	<-p.exited
}

// Await waits for a condition, and gives up early if the process ends. Its error quotes the log.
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
		tailStart := max(0, len(log)-logTailBytes)
		return fmt.Errorf("%w\nits log ends:\n%s", err, log[tailStart:])
	}
	return nil
}

const (
	// awaitTimeout is generous, since it only matters when something is already wrong.
	awaitTimeout = 3 * time.Minute

	minPollInterval = 10 * time.Millisecond
	maxPollInterval = 200 * time.Millisecond
)

// Await polls until the condition returns nil. If time runs out, it reports the condition's last error.
func Await(ctx context.Context, what string, condition func() error) error {
	ctx, cancel := context.WithTimeout(ctx, awaitTimeout)
	defer cancel()

	interval := minPollInterval
	for {
		err := condition()
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("waiting for %s: %w", what, err)
		case <-time.After(interval):
		}
		interval = min(2*interval, maxPollInterval)
	}
}

const loopback = "127.0.0.1"

// Ports are handed out in turn from below the ephemeral range, so that no
// outgoing connection takes one between our check and its use.
const (
	firstPort = 20000
	portCount = 12000
)

var portCounter atomic.Int64

func init() {
	// A random start keeps test binaries that run at the same time apart.
	portCounter.Store(rand.Int64N(portCount))
}

// FreeAddress returns an unused loopback HOST:PORT.
func FreeAddress() string {
	for range portCount {
		offset := portCounter.Add(1) % portCount
		address := fmt.Sprintf("%s:%d", loopback, firstPort+offset)
		listener, err := net.Listen("tcp", address)
		if err != nil {
			continue
		}
		listener.Close()
		return address
	}
	panic("no free port on " + loopback)
}

// Package process runs the programs under test: it starts them, ends them by
// process id, and reads what they used.
package process

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"time"
)

// patience is how long a program may take to come to rest, or to save its data and exit.
const patience = 5 * time.Minute

// Process is a started program.
type Process struct {
	command *exec.Cmd
	logPath string
	exited  chan struct{}
	err     error // set before exited is closed
	peak    int64 // as last seen by Wait or Kill
}

// Start runs a command, adding its standard error, and its output unless that is taken, to a log file.
func Start(command *exec.Cmd, logPath string) (*Process, error) {
	log, err := os.OpenFile(logPath, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o644)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	if command.Stderr = log; command.Stdout == nil {
		command.Stdout = log
	}
	if err := command.Start(); err != nil {
		return nil, err
	}
	p := &Process{command: command, logPath: logPath, exited: make(chan struct{})}
	go func() {
		p.err = command.Wait()
		close(p.exited)
	}()
	return p, nil
}

// Exited is closed once the program has ended.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Terminate asks the program to shut down, and waits for it.
func (p *Process) Terminate() error {
	_ = p.command.Process.Signal(syscall.SIGTERM) // If it has already ended, Wait tells how.
	return p.Wait()
}

// Kill ends the program at once, and waits for it.
func (p *Process) Kill() {
	p.notePeak()
	_ = p.command.Process.Kill() // It may have ended.
	<-p.exited
}

// Wait returns once the program has ended, killing it if that takes too long.
func (p *Process) Wait() error {
	overdue := time.AfterFunc(patience, func() { _ = p.command.Process.Kill() })
	defer overdue.Stop()
	if p.followPeak(); p.err != nil {
		return fmt.Errorf("%w; %s ends:\n%s", p.err, p.logPath, p.logTail())
	}
	return nil
}

// followPeak returns when the program has ended. What Linux tells of an ended program is never less than its parent's own peak.
func (p *Process) followPeak() {
	for {
		select {
		case <-p.exited:
			return
		default:
		}
		p.notePeak()
		select {
		case <-p.exited:
		case <-time.After(10 * time.Millisecond):
		}
	}
}

func (p *Process) notePeak() {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.command.Process.Pid))
	_, figure, _ := strings.Cut(string(status), "VmHWM:")
	var kibibytes int64
	_, _ = fmt.Sscan(figure, &kibibytes) // Without /proc it stays zero.
	p.peak = max(p.peak, kibibytes<<10)
}

func (p *Process) logTail() []byte {
	log, _ := os.ReadFile(p.logPath)
	return log[max(0, len(log)-1000):]
}

// PeakMemory returns the most bytes that an ended program had resident.
func (p *Process) PeakMemory() int64 {
	if <-p.exited; p.peak > 0 {
		return p.peak
	}
	peak := p.command.ProcessState.SysUsage().(*syscall.Rusage).Maxrss
	if runtime.GOOS == "darwin" {
		return peak
	}
	return peak << 10
}

// WaitIdle returns once background work, such as merging, has stopped using the
// processor. Without /proc it only pauses.
func (p *Process) WaitIdle(ctx context.Context) error {
	const window, idleTicks = 500 * time.Millisecond, 2
	for range patience / window {
		before := p.ticks()
		if err := Sleep(ctx, window); err != nil || p.ticks()-before <= idleTicks {
			return err
		}
	}
	return fmt.Errorf("still busy after %s without requests", patience)
}

// CPU is the processor time used so far, to a hundredth of a second.
func (p *Process) CPU() time.Duration {
	select {
	case <-p.exited:
		return p.command.ProcessState.UserTime() + p.command.ProcessState.SystemTime()
	default:
		return time.Duration(p.ticks()) * 10 * time.Millisecond
	}
}

// ticks returns the processor time used so far, in hundredths of a second.
func (p *Process) ticks() int64 {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.command.Process.Pid))
	_, afterName, _ := strings.Cut(string(stat), ") ")
	var user, system int64
	if fields := strings.Fields(afterName); len(fields) > 12 {
		_, _ = fmt.Sscan(fields[11]+" "+fields[12], &user, &system)
	}
	return user + system
}

// Sleep pauses, unless the context ends first.
func Sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(duration):
		return nil
	}
}

// FreeAddress returns a loopback address that nothing listens on.
func FreeAddress() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	defer listener.Close()
	return listener.Addr().String(), nil
}

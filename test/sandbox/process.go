package sandbox

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
)

const (
	stopGrace    = 10 * time.Second
	logTailLines = 20
)

// Process is a supervised program: it ends with its Supervisor, or with the
// program that started it.
type Process struct {
	name    string
	logPath string
	cmd     *exec.Cmd
	done    chan struct{}

	mu         sync.Mutex
	peakMemory int64
}

// Run starts the program at path with this process's environment. Its output
// goes to a log in Dir that is called after name.
func (s *Supervisor) Run(name, path string, args ...string) (*Process, error) {
	return s.supervise(name, s.command(path, args...), nil)
}

// RunCommand is Run for a command that has its own environment, folder or user.
func (s *Supervisor) RunCommand(name string, cmd *exec.Cmd) (*Process, error) {
	return s.supervise(name, cmd, nil)
}

func (s *Supervisor) command(path string, args ...string) *exec.Cmd {
	return exec.CommandContext(s.lifetime, path, args...)
}

// supervise starts cmd, logging whichever of its outputs is not yet taken.
// afterExit, if not nil, runs before the process counts as done.
func (s *Supervisor) supervise(name string, cmd *exec.Cmd, afterExit func()) (*Process, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.lifetime.Err() != nil {
		return nil, fmt.Errorf("start %s: the sandbox has stopped", name)
	}
	log, err := s.createLog(name)
	if err != nil {
		return nil, fmt.Errorf("start %s: %w", name, err)
	}
	defer func() { _ = log.Close() }()
	if cmd.Stdout == nil {
		cmd.Stdout = log
	}
	cmd.Stderr = log
	cmd.SysProcAttr = killedWithParent(cmd.SysProcAttr)

	p := &Process{name: name, logPath: log.Name(), cmd: cmd, done: make(chan struct{})}
	started := make(chan error)
	go func() {
		// The kernel sends the death signal when the thread that forked ends,
		// not the process, so that thread is held while the child lives.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err != nil {
			return
		}
		_ = cmd.Wait() // ExitCode reports the outcome.
		if afterExit != nil {
			afterExit()
		}
		s.mu.Lock()
		delete(s.running, p)
		s.mu.Unlock()
		close(p.done)
	}()
	if err := <-started; err != nil {
		return nil, fmt.Errorf("start %s: %w", name, err)
	}
	s.running[p] = struct{}{}
	return p, nil
}

// createLog needs s.mu held.
func (s *Supervisor) createLog(name string) (*os.File, error) {
	name = strings.ReplaceAll(name, "/", "_")
	s.starts[name]++
	if n := s.starts[name]; n > 1 {
		name = fmt.Sprintf("%s.%d", name, n)
	}
	return os.Create(filepath.Join(s.Dir, name+".log"))
}

// Stop sends SIGTERM, then SIGKILL after ten seconds, and waits for the exit.
// It is idempotent.
func (p *Process) Stop() { p.stopWithin(stopGrace) }

func (p *Process) stopWithin(grace time.Duration) {
	_ = p.Signal(syscall.SIGTERM) // Fails only if the process has ended.
	select {
	case <-p.done:
	case <-time.After(grace):
		p.Kill()
	}
}

// Kill sends SIGKILL and waits for the exit. It is idempotent.
func (p *Process) Kill() {
	_ = p.Signal(syscall.SIGKILL)
	<-p.done
}

// Signal sends sig, or returns [os.ErrProcessDone]. After SIGSTOP it waits until the process has stopped.
func (p *Process) Signal(sig os.Signal) error {
	p.PeakMemory() // This may be the last chance to read it.
	err := p.cmd.Process.Signal(sig)
	// On a busy machine a process runs on for a while after SIGSTOP.
	for err == nil && sig == syscall.SIGSTOP {
		if stat, alive := p.stat(); !alive || stat.State == "T" || stat.State == "Z" {
			break
		}
		time.Sleep(time.Millisecond)
	}
	return err
}

// Done is closed when the process has ended.
func (p *Process) Done() <-chan struct{} { return p.done }

func (p *Process) exited() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// ExitCode is -1 while the process runs, and if a signal ended it.
func (p *Process) ExitCode() int {
	if !p.exited() {
		return -1
	}
	return p.cmd.ProcessState.ExitCode()
}

// PID is the process's id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Log is all that the process has printed. It is gone once the Supervisor stops.
func (p *Process) Log() string {
	content, err := os.ReadFile(p.logPath)
	if err != nil {
		return fmt.Sprintf("(no log: %v)", err)
	}
	return string(content)
}

// withLogTail adds the process's name and the end of its log to err.
func (p *Process) withLogTail(err error) error {
	lines := strings.Split(strings.TrimSpace(p.Log()), "\n")
	lines = lines[max(0, len(lines)-logTailLines):]
	return fmt.Errorf("%s: %w; its log ends:\n%s", p.name, err, strings.Join(lines, "\n"))
}

// CPU is the user and system time consumed so far, in steps of 10 ms.
func (p *Process) CPU() time.Duration {
	if stat, ok := p.stat(); ok {
		return time.Duration(stat.CPUTime() * float64(time.Second))
	}
	<-p.done // It has left /proc, so its final figures are about to arrive.
	return p.cmd.ProcessState.UserTime() + p.cmd.ProcessState.SystemTime()
}

// PeakMemory is the largest resident size so far, in bytes. For a process that
// has ended it is the figure at the last call or signal: the kernel's final
// figure would include the size of the parent at the fork.
func (p *Process) PeakMemory() int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	if proc, ok := p.proc(); ok {
		if status, err := proc.NewStatus(); err == nil {
			p.peakMemory = max(p.peakMemory, int64(status.VmHWM))
		}
	}
	return p.peakMemory
}

func (p *Process) stat() (procfs.ProcStat, bool) {
	proc, ok := p.proc()
	if !ok {
		return procfs.ProcStat{}, false
	}
	stat, err := proc.Stat()
	return stat, err == nil
}

func (p *Process) proc() (procfs.Proc, bool) {
	if p.exited() { // The id may be another process's by now.
		return procfs.Proc{}, false
	}
	proc, err := procfs.NewProc(p.PID())
	return proc, err == nil
}

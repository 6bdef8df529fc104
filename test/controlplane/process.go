package controlplane

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
)

// tether returns a line of shell that kills the shell's process group once this process is gone,
// however it went. The line waits for the end of a pipe whose only writer is this process. Unlike
// a parent-death signal, that also works on macOS and for the programs that envtest starts.
var tether = sync.OnceValues(func() (string, error) {
	var pipe [2]int
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	if err := syscall.Pipe(pipe[:]); err != nil {
		return "", fmt.Errorf("making a pipe: %w", err)
	}
	syscall.CloseOnExec(pipe[1])
	return fmt.Sprintf("(read -r _ </dev/fd/%d; kill -s KILL -- -$$) >/dev/null 2>&1 &", pipe[0]), nil
})

// lazyCollector trades memory for processor time, which is what test runs are short of.
const lazyCollector = "GOGC=400"

// tetheredScript writes a script that stands in for the binary and dies with this process.
// It leaves its arguments beside itself, one a line, in a file that ends in .args.
func tetheredScript(dir, binary string) (string, error) {
	line, err := tether()
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, filepath.Base(binary))
	// envtest asks for --help outside a process group of its own.
	script := fmt.Sprintf("#!/bin/sh\nif [ \"$1\" != --help ]; then\nprintf '%%s\\n' \"$@\" >\"$0.args\"\n%s\nfi\n%s exec %q \"$@\"\n",
		line, lazyCollector, binary)
	if err := os.WriteFile(path, []byte(script), 0o700); err != nil {
		return "", fmt.Errorf("wrapping %s: %w", binary, err)
	}
	return path, nil
}

// Process is a program that dies with this process.
type Process struct {
	pid  int
	done chan struct{}
	err  error
}

// StartProcess runs a program with extra environment variables, and appends its output to a file.
func StartProcess(logPath string, env []string, binary string, args ...string) (*Process, error) {
	line, err := tether()
	if err != nil {
		return nil, err
	}
	log, err := os.OpenFile(logPath, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return nil, fmt.Errorf("opening the log of %s: %w", binary, err)
	}
	defer log.Close()

	cmd := exec.Command("/bin/sh", append([]string{"-c", line + "\n" + `exec "$@"`, "sh", binary}, args...)...)
	cmd.Env = append(append(os.Environ(), lazyCollector), env...)
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("starting %s: %w", binary, err)
	}
	p := &Process{pid: cmd.Process.Pid, done: make(chan struct{})}
	go func() {
		p.err = cmd.Wait()
		// The tether is all that is left of the group.
		_ = syscall.Kill(-p.pid, syscall.SIGKILL)
		close(p.done)
	}()
	return p, nil
}

// PID is the program's process ID.
func (p *Process) PID() int { return p.pid }

// Exited reports whether the program has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// Signal sends a signal to the program, unless it has ended.
func (p *Process) Signal(signal syscall.Signal) {
	if !p.Exited() {
		_ = syscall.Kill(p.pid, signal) // It fails only if the program has just ended.
	}
}

// Wait waits for the program to end, and returns an error unless its exit code was 0.
func (p *Process) Wait() error {
	<-p.done
	return p.err
}

// Kill ends the program at once and waits until it is gone.
func (p *Process) Kill() {
	p.Signal(syscall.SIGKILL)
	<-p.done
}

// FreePort returns a loopback port that nothing listens on.
func FreePort() (int, error) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return 0, fmt.Errorf("finding a free port: %w", err)
	}
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port, nil
}

// tail returns the end of a log, for an error message.
func tail(path string) string {
	content, err := os.ReadFile(path)
	if err != nil {
		return err.Error()
	}
	lines := strings.Split(string(content), "\n")
	return strings.Join(lines[max(0, len(lines)-30):], "\n")
}

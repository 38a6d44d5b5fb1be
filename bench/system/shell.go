package system

import (
	"io"
	"os"
	"os/exec"

	"github.com/weirdb/weir/bench/process"
)

// shell is a system that reads statements from its input, and exits when that ends.
type shell struct {
	installation
	running *process.Process
	input   io.WriteCloser
	output  *os.File
}

func (s *shell) start(command *exec.Cmd) error {
	output, stdout, err := os.Pipe()
	if err != nil {
		return err
	}
	defer stdout.Close()
	command.Stdout = stdout
	if s.input, err = command.StdinPipe(); err == nil {
		s.running, err = process.Start(command, s.logPath())
	}
	if s.output = output; err != nil {
		output.Close()
	}
	return err
}

func (s *shell) Close() error {
	if s.running == nil {
		return nil
	}
	s.input.Close()
	defer s.output.Close()
	err := s.running.Wait()
	s.peakMemory, s.running = max(s.peakMemory, s.running.PeakMemory()), nil
	return err
}

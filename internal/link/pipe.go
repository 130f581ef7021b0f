package link

import (
	"io"
	"os"
	"syscall"

	"github.com/cordon/cordon/internal/brisk"
)

// bulk is how much must pass through a pipe before it is widened. The system rations wide pipes.
const bulk = 1 << 20

// Pipe is a file that, if it is a pipe, widens once it carries bulk data. Its two ends then wake
// each other far less often.
type Pipe struct {
	File  *os.File
	moved int
	// quick is set with the widening.
	quick io.ReadWriter
}

func (p *Pipe) Read(into []byte) (int, error) { return p.count(p.bytes().Read(into)) }

func (p *Pipe) Write(from []byte) (int, error) { return p.count(p.bytes().Write(from)) }

func (p *Pipe) bytes() io.ReadWriter {
	if p.quick != nil {
		return p.quick
	}
	return p.File
}

func (p *Pipe) count(n int, err error) (int, error) {
	if failure, bare := err.(syscall.Errno); bare { //nolint:errorlint // the file's own errors have its name already
		err = &os.PathError{Op: "use", Path: p.File.Name(), Err: failure}
	}
	if p.moved < bulk {
		if p.moved += n; p.moved >= bulk {
			widen(p.File)
			p.quick = brisk.On(p.File)
		}
	}
	return n, err
}

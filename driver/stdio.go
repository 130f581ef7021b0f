package driver

import (
	"bufio"
	"encoding/binary"
	"io"
	"strings"
	"sync"

	"github.com/docker/docker/api/types"
	"github.com/docker/docker/pkg/stdcopy"

	"github.com/cordon/cordon/internal/brisk"
)

const (
	stdioHeaderSize = 8
	maxComplaint    = 2 << 10
)

// Stdio writes to a container's stdin and reads its stdout. It takes the engine's framing off as
// it is read: stdcopy.StdCopy would need a pipe, and so a copy and a hand-over, for every frame.
type Stdio struct {
	attached types.HijackedResponse
	// in takes several of the engine's frames in one read.
	in  *bufio.Reader
	out io.Writer
	// unread counts the bytes left in the current frame of stdout.
	unread int

	mu        sync.Mutex
	complaint []byte
}

func newStdio(attached types.HijackedResponse) *Stdio {
	// Nothing has been read through attached.Reader, so it holds nothing.
	conn := brisk.Sending(attached.Conn)
	return &Stdio{attached: attached, in: bufio.NewReaderSize(conn, 256<<10), out: conn}
}

func (s *Stdio) Read(p []byte) (int, error) {
	for s.unread == 0 {
		var header [stdioHeaderSize]byte
		if _, err := io.ReadFull(s.in, header[:]); err != nil {
			return 0, err
		}
		size := int(binary.BigEndian.Uint32(header[4:]))
		if stdcopy.StdType(header[0]) == stdcopy.Stdout {
			s.unread = size
		} else if _, err := io.CopyN(complaintWriter{s}, s.in, int64(size)); err != nil {
			return 0, err
		}
	}
	n, err := s.in.Read(p[:min(len(p), s.unread)])
	s.unread -= n
	return n, err
}

func (s *Stdio) Write(p []byte) (int, error) { return s.out.Write(p) }

// Close detaches, which closes the container's stdin.
func (s *Stdio) Close() error { return s.attached.Conn.Close() }

// Complaint is the start of what the container wrote to stderr.
func (s *Stdio) Complaint() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return strings.TrimSpace(string(s.complaint))
}

type complaintWriter struct{ *Stdio }

func (w complaintWriter) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.complaint = append(w.complaint, p[:min(len(p), maxComplaint-len(w.complaint))]...)
	return len(p), nil
}

package link

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cordon/cordon/internal/fault"
)

// pair links a host to a guest that serves each stream with handle.
func pair(t *testing.T, handle func(*Stream)) (host, guest *Mux) {
	hostEnd, guestEnd := net.Pipe()
	host, guest = NewMux(hostEnd, Host, func(*Stream) {}), NewMux(guestEnd, Guest, handle)
	t.Cleanup(host.Close)
	return host, guest
}

func open(t *testing.T, mux *Mux) *Stream {
	stream, err := mux.Open()
	if err != nil {
		t.Fatal(err)
	}
	return stream
}

func echo(stream *Stream) { _ = Copy(stream, stream) }

func frame(kind byte, id uint32, size int, payload []byte) []byte {
	header := binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32([]byte{kind}, id), uint32(size))
	return append(header, payload...)
}

// scripted is a peer that sends fixed bytes and ignores all that it is sent.
type scripted struct{ io.Reader }

func (scripted) Write(p []byte) (int, error) { return len(p), nil }
func (scripted) Close() error                { return nil }

func TestStreamsKeepTheirBytesApart(t *testing.T) {
	host, _ := pair(t, echo)
	var streams sync.WaitGroup
	for seed := range 20 {
		stream, sent := open(t, host), make([]byte, 1+seed*seed*9001)
		_, _ = rand.NewChaCha8([32]byte{byte(seed)}).Read(sent)
		streams.Go(func() {
			if _, err := stream.Write(sent); err != nil || stream.CloseWrite() != nil {
				t.Error("write:", err)
			}
		})
		streams.Go(func() {
			defer func() { _ = stream.Close() }()
			if got, err := io.ReadAll(stream); err != nil || !bytes.Equal(got, sent) {
				t.Errorf("sent %d bytes, and got %d back: %v", len(sent), len(got), err)
			}
		})
	}
	streams.Wait()
	if left := host.allowance.Load(); left != windowAllowance {
		t.Errorf("closed streams still hold %d bytes of the allowance", windowAllowance-left)
	}
}

func TestAStalledStreamHoldsUpOnlyItsOwnWriter(t *testing.T) {
	host, _ := pair(t, echo)
	stalled := open(t, host)
	_ = stalled.SetWriteDeadline(time.Now().Add(100 * time.Millisecond))
	if n, err := stalled.Write(make([]byte, 8*maxWindow)); !errors.Is(err, os.ErrDeadlineExceeded) || n > 3*maxWindow {
		t.Fatalf("wrote %d bytes that nobody reads: %v", n, err)
	}
	other, answer := open(t, host), make([]byte, 2)
	_, writeErr := other.Write([]byte("hi"))
	if _, err := io.ReadFull(other, answer); errors.Join(writeErr, err) != nil || string(answer) != "hi" {
		t.Fatalf("another stream got %q: %v", answer, errors.Join(writeErr, err))
	}
}

func TestAbortNamesTheLimit(t *testing.T) {
	host, guest := pair(t, echo)
	stream := open(t, host)
	if err := guest.Abort("the disk is full"); err != nil {
		t.Fatal(err)
	}
	_, err := stream.Read(make([]byte, 1))
	if !errors.Is(err, ErrLost) || !fault.Is(err, fault.Limit) || err.Error() != "the container stopped: the disk is full" {
		t.Fatalf("got %v", err)
	}
}

func TestAPeerThatBreaksABoundLosesTheLink(t *testing.T) {
	opened := frame(frameOpen, 2, 0, nil)
	for name, sent := range map[string][]byte{
		"huge frame":       frame(frameData, 2, maxFrame+1, nil),
		"unknown kind":     frame(99, 2, 0, nil),
		"the host's id":    frame(frameOpen, 3, 0, nil),
		"opened twice":     append(opened, opened...),
		"window overrun":   frame(frameOpen, 2, initialWindow+1, make([]byte, initialWindow+1)),
		"too much credit":  append(opened, frame(frameCredit, 2, maxWindow, nil)...),
		"overrun in drips": append(opened, bytes.Repeat(frame(frameData, 2, 1, []byte{0}), initialWindow+1)...),
	} {
		host := NewMux(scripted{bytes.NewReader(sent)}, Host, func(*Stream) { <-t.Context().Done() })
		<-host.Done()
		if err := host.Err(); !errors.Is(err, ErrLost) || err.Error() == ErrLost.Error() {
			t.Errorf("%s: the link ended with %v", name, err)
		}
	}
}

func TestAFloodOfStreamsIsBounded(t *testing.T) {
	flood, flooder := io.Pipe()
	var handlers atomic.Int64
	host := NewMux(scripted{flood}, Host, func(*Stream) {
		handlers.Add(1)
		<-t.Context().Done()
	})
	defer host.Close()
	// 20,000 streams with full windows would be 655 MB.
	for id := range uint32(20_000) {
		if _, err := flooder.Write(frame(frameOpen, 2*id, initialWindow, make([]byte, initialWindow))); err != nil {
			t.Fatal(err)
		}
	}
	var memory runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&memory)
	if handlers.Load() > MaxGuestStreams || memory.HeapAlloc > 32<<20 || host.Err() != nil {
		t.Fatalf("%d streams hold %d MiB: %v", handlers.Load(), memory.HeapAlloc>>20, host.Err())
	}
}

// FuzzDecoder gives the same bytes to each layer that reads from a guest. None may panic, hang, or
// give out more than it was sent.
func FuzzDecoder(f *testing.F) {
	f.Add(append(frame(frameOpen, 2, 3, []byte("abc")), frame(frameCloseWrite, 2, 0, nil)...))
	f.Add(append(frame(frameOpen, 4, 0, nil), frame(frameCredit, 4, 7, nil)...))
	f.Add(frame(frameAbort, 0, 2, []byte("no")))
	f.Add([]byte("\x00\x00\x00\x16{\"Host\":\"a\",\"Port\":80}"))
	f.Add([]byte("\x06\x00\x00\x00\x02hi\x08\x00\x00\x00\x00\x09\x00\x00\x00\x05\x01pids"))
	f.Fuzz(func(t *testing.T, sent []byte) {
		var delivered atomic.Int64
		host := NewMux(scripted{bytes.NewReader(sent)}, Host, func(stream *Stream) {
			n, _ := io.Copy(io.Discard, stream)
			delivered.Add(n)
		})
		<-host.Done()
		if !errors.Is(host.Err(), ErrLost) || delivered.Load() > int64(len(sent)) {
			t.Fatalf("%d of %d bytes delivered: %v", delivered.Load(), len(sent), host.Err())
		}
		if _, err := Receive[Egress](bytes.NewReader(sent), MaxGuestMessage); err != nil && !errors.Is(err, ErrLost) {
			t.Fatalf("message: %v", err)
		}
		var output bytes.Buffer
		exit, err := call{}.receive(NewPacketReader(bytes.NewReader(sent)), Stdio{Stdout: &output}, func(error) {})
		if output.Len() > len(sent) || err != nil && !errors.Is(err, ErrLost) || len(exit.Limit) > len(LimitMemory) {
			t.Fatalf("packets: %d bytes, %+v, %v", output.Len(), exit, err)
		}
	})
}

package link

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

func TestRingIsAQueueWithinItsWindow(t *testing.T) {
	const window = 64
	source := rand.NewChaCha8([32]byte{})
	random := rand.New(source)
	var (
		queue ring
		model bytes.Buffer
	)
	for range 10_000 {
		in := make([]byte, random.IntN(window-model.Len()+1))
		_, _ = source.Read(in)
		queue.push(in, window)
		model.Write(in)

		out := make([]byte, random.IntN(window))
		if got, want := out[:queue.pop(out)], model.Next(len(out)); !bytes.Equal(got, want) || len(queue.space) > window {
			t.Fatalf("got %x, want %x, in %d bytes", got, want, len(queue.space))
		}
	}
}

package link

import (
	"io"
	"sync"
)

// Relay copies both ways until both directions have ended or one fails, then closes both ends.
func Relay(a, b Conn) {
	closeBoth := func() {
		_ = a.Close()
		_ = b.Close()
	}
	defer closeBoth()
	forward := func(to, from Conn) {
		if Copy(to, from) != nil || to.CloseWrite() != nil {
			closeBoth()
		}
	}
	var other sync.WaitGroup
	other.Go(func() { forward(a, b) })
	forward(b, a)
	other.Wait()
}

// Copy is io.Copy with a buffer that starts small and grows with the traffic, as most of a link's
// many streams are idle or brief.
func Copy(to io.Writer, from io.Reader) error {
	for buffer := make([]byte, 2<<10); ; {
		n, readErr := from.Read(buffer)
		if n > 0 {
			if _, err := to.Write(buffer[:n]); err != nil {
				return err
			}
		}
		if readErr == io.EOF {
			return nil
		}
		if readErr != nil {
			return readErr
		}
		if n == len(buffer) && n < maxFrame {
			buffer = make([]byte, 2*n)
		}
	}
}

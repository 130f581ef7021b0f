package broker

import (
	"context"
	"fmt"
	"sync"
)

// Usage counts tokens. Input leaves out those that were written to or read from the prompt cache.
type Usage struct {
	Input      int64 `json:"input"`
	Output     int64 `json:"output"`
	CacheWrite int64 `json:"cacheWrite"`
	CacheRead  int64 `json:"cacheRead"`
}

// Charged is what counts against the budget. A cache read counts a tenth, as vendors price it.
func (u Usage) Charged() int64 { return u.Input + u.Output + u.CacheWrite + u.CacheRead/10 }

// Plus is the sum of two counts.
func (u Usage) Plus(v Usage) Usage {
	return Usage{u.Input + v.Input, u.Output + v.Output, u.CacheWrite + v.CacheWrite, u.CacheRead + v.CacheRead}
}

// ledger holds the budget. A request in flight reserves its worst case, so many at once overrun
// the budget by no more than one would.
type ledger struct {
	budget    int64
	exhausted chan struct{}
	exhaust   sync.Once

	mu       sync.Mutex
	spent    Usage
	reserved int64
	// settled is closed and replaced whenever a request ends.
	settled chan struct{}
}

func newLedger(budget int64) *ledger {
	return &ledger{budget: budget, exhausted: make(chan struct{}), settled: make(chan struct{})}
}

// reserve waits until the requests in flight can't use up the budget between them.
func (l *ledger) reserve(ctx context.Context, worstCase Usage) error {
	for {
		l.mu.Lock()
		left, settled := l.budget-l.spent.Charged(), l.settled
		admitted := left > l.reserved
		if admitted {
			l.reserved += worstCase.Charged()
		}
		l.mu.Unlock()

		if admitted {
			return nil
		}
		if left <= 0 {
			l.exhaust.Do(func() { close(l.exhausted) })
			return fmt.Errorf("this run's budget of %d tokens is spent", l.budget)
		}
		select {
		case <-settled:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (l *ledger) settle(worstCase, used Usage) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.reserved -= worstCase.Charged()
	l.spent = l.spent.Plus(used)
	close(l.settled)
	l.settled = make(chan struct{})
}

func (l *ledger) total() Usage {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.spent
}

package mirror

import (
	"time"

	"github.com/cordon/cordon/internal/work/call"
)

// The guest's tools. They run in the box, whose word on these matters can harm only itself.
const (
	// ReceiveTool reads what Delta.Send writes, and answers with the conflicts.
	ReceiveTool call.Tool[Delivery, []string] = "work-receive"
	// TouchedTool reads an encoded Manifest, and answers with the files changed within that long.
	// The box's clock may differ from the host's.
	TouchedTool call.Tool[time.Duration, []string] = "work-touched"
)

// Delivery announces a Delta.
type Delivery struct {
	// Old is the encoded Delta.Old.
	Old       []byte `json:"old"`
	Overwrite bool   `json:"overwrite"`
}

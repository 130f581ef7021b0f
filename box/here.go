package box

import (
	"context"

	"github.com/cordon/cordon/internal/fault"
)

func (c *Client) findHere(context.Context) (*Box, error) {
	return nil, fault.New(fault.NotFound, "the current directory has no box").WithHint("name one; `cordon list` shows your boxes")
}

package box

import (
	"context"

	"github.com/cordon/cordon/internal/fault"
)

func (d *draft) copyLocal(context.Context) error {
	return fault.New(fault.Usage, "%s is not a git URL", d.intent.Source).WithHint("give the URL of a repository")
}

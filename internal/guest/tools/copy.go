package tools

import (
	"github.com/cordon/cordon/internal/archive"
	"github.com/cordon/cordon/internal/work/call"
	"github.com/cordon/cordon/internal/work/transfer"
)

func init() {
	register(transfer.SendTool.Serve(func(source transfer.Source, x *call.Exchange[bool]) (bool, error) {
		isDir, err := source.IsDir()
		if err != nil {
			return false, err
		}
		out, err := x.Answer(isDir)
		if err != nil {
			return false, err
		}
		return isDir, source.Send(out)
	}))
	register(transfer.PlaceTool.Serve(func(dest transfer.Destination, x *call.Exchange[archive.Report]) (archive.Report, error) {
		return dest.Place(x.In)
	}))
}

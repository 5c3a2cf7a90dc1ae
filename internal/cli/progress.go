package cli

import (
	"io"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// progress draws a bar for each stage on a terminal, and nothing elsewhere.
type progress struct {
	out     io.Writer
	visible bool
	stage   string
	bar     *progressbar.ProgressBar
}

func newProgress(out io.Writer) *progress { return &progress{out: out, visible: isTerminal(out)} }

func isTerminal(w io.Writer) bool {
	f, ok := w.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

func (p *progress) show(stage string, done, total int) {
	if !p.visible {
		return
	}
	if stage != p.stage {
		p.clear()
		p.stage, p.bar = stage, progressbar.NewOptions(total,
			progressbar.OptionSetWriter(p.out),
			progressbar.OptionSetDescription(stage),
			progressbar.OptionShowCount(),
			progressbar.OptionThrottle(100*time.Millisecond),
			progressbar.OptionSetSpinnerChangeInterval(0), // or it draws from a goroutine of its own
		)
	}
	_ = p.bar.Set(done)
}

func (p *progress) clear() {
	if p.bar != nil {
		_ = p.bar.Clear()
		p.stage, p.bar = "", nil
	}
}

package bench

import (
	"fmt"
	"html"
	"math"
	"strings"
)

// chart draws each contender's median lag as a bar on a scale of powers of ten.
func chart(contenders []*contender) string {
	const width, left, top, rowHeight, decade, least = 760, 250, 40, 26, 110, 0.1
	x := func(ms float64) float64 { return left + decade*math.Log10(max(ms, least)/least) }
	bottom := top + rowHeight*len(contenders)

	var svg strings.Builder
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="13">
<rect width="100%%" height="100%%" fill="white"/>
<text x="%d" y="22" font-weight="bold">Median lag behind a spinning probe, containerd 2.4 (log scale)</text>
`, width, bottom+30, left)
	for _, ms := range []float64{0.1, 1, 10, 100, 1000} {
		fmt.Fprintf(&svg, `<path d="M%.0f %dV%d" stroke="#ddd"/><text x="%.0f" y="%d" text-anchor="middle" fill="#555">%g ms</text>`+"\n", x(ms), top, bottom, x(ms), bottom+18, ms)
	}
	for i, c := range contenders {
		y := top + i*rowHeight
		median := c.lags.percentile(50)
		colour := "#9aa5b1"
		if c.ours {
			colour = "#1f6feb"
		}
		fmt.Fprintf(&svg, `<text x="%d" y="%d" text-anchor="end">%s</text>`, left-8, y+17, html.EscapeString(strings.ReplaceAll(c.name, "`", "")))
		fmt.Fprintf(&svg, `<rect x="%d" y="%d" width="%.0f" height="18" fill="%s"/>`, left, y+4, max(x(median)-left, 2), colour)
		fmt.Fprintf(&svg, `<text x="%.0f" y="%d">%.1f ms</text>`+"\n", x(median)+6, y+17, median)
	}
	return svg.String() + "</svg>\n"
}

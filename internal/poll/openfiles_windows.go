package poll

import "math"

func maxOpenFiles() int { return math.MaxInt32 }

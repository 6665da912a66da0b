package wait

import "math"

func maxOpenFiles() int { return math.MaxInt32 }

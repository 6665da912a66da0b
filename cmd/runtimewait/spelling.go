package main

import (
	"strings"

	"github.com/spf13/pflag"
)

// nearestFlag returns the one flag that spelled is the start of, or is a typo away from. It returns nil if several are.
func nearestFlag(flags *pflag.FlagSet, spelled string) *pflag.Flag {
	name := strings.ToLower(strings.TrimLeft(spelled, dashes))
	if flag := flags.Lookup(name); flag != nil {
		return flag
	}
	const shortest, longest = 3, 40
	if len(name) < shortest || len(name) > longest {
		return nil
	}
	var near []*pflag.Flag
	flags.VisitAll(func(flag *pflag.Flag) {
		if strings.HasPrefix(flag.Name, name) || editDistance(name, flag.Name) <= 1+len(name)/8 {
			near = append(near, flag)
		}
	})
	if len(near) != 1 {
		return nil
	}
	return near[0]
}

// editDistance counts the letters to add, drop, change or swap with the next, to turn a into b.
func editDistance(a, b string) int {
	d := make([][]int, len(a)+1)
	for i := range d {
		d[i] = make([]int, len(b)+1)
		for j := range d[i] {
			switch {
			case i == 0 || j == 0:
				d[i][j] = i + j
			case a[i-1] == b[j-1]:
				d[i][j] = d[i-1][j-1]
			case i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1]:
				d[i][j] = 1 + min(d[i-2][j-2], d[i-1][j], d[i][j-1])
			default:
				d[i][j] = 1 + min(d[i-1][j-1], d[i-1][j], d[i][j-1])
			}
		}
	}
	return d[len(a)][len(b)]
}

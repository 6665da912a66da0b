package main

import (
	"cmp"
	"math"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/term"
)

// terminal returns a screen's present size. It is nil for a log.
type terminal func() (width, height int)

// terminalOf returns nil unless file is a terminal that takes escape sequences.
func terminalOf(file *os.File) terminal {
	if !term.IsTerminal(int(file.Fd())) || os.Getenv("TERM") == "dumb" || !enableEscapes(file) {
		return nil
	}
	return func() (int, int) {
		width, height, _ := term.GetSize(int(file.Fd())) // a serial console has no size
		return cmp.Or(width, 80), cmp.Or(height, 24)
	}
}

// width is where lines are wrapped. Those of a log never are, so that it can be searched.
func (t terminal) width() int {
	if t == nil {
		return math.MaxInt
	}
	width, _ := t()
	return width
}

// wrap puts a text after head, and indents the later lines by indent. It never breaks a word, nor what is in
// parentheses, which is where a fix has its commands. One that is too long gets a line of its own, indented less.
func wrap(head, s string, indent, width int) string {
	if len(head)+len(s) <= width {
		return head + s + "\n"
	}
	var lines strings.Builder
	line := head
	for i, word := range unbreakable(s) {
		length := utf8.RuneCountInString(word)
		if i > 0 {
			line += " "
		}
		if utf8.RuneCountInString(line)+length > width {
			lines.WriteString(strings.TrimRight(line, " ") + "\n")
			line = strings.Repeat(" ", max(min(indent, width-length), 0))
		}
		line += word
	}
	return lines.String() + line + "\n"
}

// unbreakable splits s at the spaces that are outside parentheses.
func unbreakable(s string) []string {
	var words []string
	var start, depth int
	for i, r := range s {
		switch {
		case r == '(':
			depth++
		case r == ')' && depth > 0:
			depth--
		case r == ' ' && depth == 0:
			words = append(words, s[start:i])
			start = i + 1
		}
	}
	return append(words, s[start:])
}

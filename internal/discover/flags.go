package discover

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// syntax is what has to be known of another program's command line to tell its flags from its operands.
// A flag library would need every flag declared, and would refuse the ones that a later version adds.
type syntax struct {
	// switches are the flags that take no value, parted by spaces. Every other flag takes one.
	switches string
	// interspersed says that flags may follow operands. Otherwise what follows the first operand is that subcommand's own.
	interspersed bool
	// goStyle says that one dash is the same as two, as in ctr -address. Otherwise -abc is three short flags.
	goStyle bool
}

// flag has a name without dashes. A switch has the value "true", unless it is given another.
type flag struct{ name, value string }

type flags []flag

// parse splits a command's arguments.
func (s syntax) parse(args []string) (found flags, operands []string) {
	for len(args) > 0 {
		arg := args[0]
		args = args[1:]
		if arg == "--" {
			break
		}
		if !strings.HasPrefix(arg, "-") {
			operands = append(operands, arg)
			if s.interspersed {
				continue
			}
			break
		}

		inWord, lacksValue := s.parseWord(arg)
		if lacksValue && len(args) > 0 && !strings.HasPrefix(args[0], "--") {
			inWord[len(inWord)-1].value = args[0]
			args = args[1:]
		}
		found = append(found, inWord...)
	}
	return found, append(operands, args...)
}

// parseWord reads a word that begins with a dash. lacksValue says that its last flag takes the next word.
func (s syntax) parseWord(word string) (found flags, lacksValue bool) {
	if s.goStyle || strings.HasPrefix(word, "--") || word == "-" {
		name, value, hasValue := strings.Cut(word, "=")
		name = cmp.Or(strings.TrimLeft(name, "-"), "-")
		if !hasValue && s.isSwitch(name) {
			return flags{{name, "true"}}, false
		}
		return flags{{name, value}}, !hasValue
	}
	for letters := word[1:]; letters != ""; letters = letters[1:] {
		name, rest := letters[:1], letters[1:]
		if !s.isSwitch(name) || strings.HasPrefix(rest, "=") {
			return append(found, flag{name, strings.TrimPrefix(rest, "=")}), rest == ""
		}
		found = append(found, flag{name, "true"})
	}
	return found, false
}

func (s syntax) isSwitch(name string) bool { return slices.Contains(strings.Fields(s.switches), name) }

// all returns the values of a flag that has the given names.
func (f flags) all(names ...string) []string {
	var values []string
	for _, given := range f {
		if slices.Contains(names, given.name) {
			values = append(values, given.value)
		}
	}
	return values
}

func (f flags) has(names ...string) bool { return f.all(names...) != nil }

// last returns the value that counts, or "".
func (f flags) last(names ...string) string {
	values := f.all(names...)
	if values == nil {
		return ""
	}
	return values[len(values)-1]
}

// isOn reports whether a switch is given, and not as false.
func (f flags) isOn(names ...string) bool {
	on, _ := strconv.ParseBool(f.last(names...)) // the program refuses any other value itself
	return on
}

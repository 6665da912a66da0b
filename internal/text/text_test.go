package text

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

func TestLastLines(t *testing.T) {
	if got := LastLines("one\r\ntwo\r\n\r\n\x1b[1;31mthree\x1b[0m\r\n", 2); got != "two | three" {
		t.Errorf("got %q", got)
	}
}

func FuzzSanitize(f *testing.F) {
	f.Add("a\x1b[2J\x1b]0;title\x07\r\n\x00\u009b\u202e\xff")
	f.Add(strings.Repeat("é", MaxLength))
	f.Fuzz(func(t *testing.T, s string) {
		for _, got := range []string{Sanitize(s), LastLines(s, 5)} {
			if len(got) > MaxLength || !utf8.ValidString(got) || strings.ContainsFunc(got, func(r rune) bool { return !unicode.IsGraphic(r) }) {
				t.Errorf("got %q", got)
			}
		}
	})
}

func TestReadFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	read := func(content string) (string, error) {
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		data, err := ReadFile(path)
		return string(data), err
	}
	for _, saved := range []string{"hi", "\ufeffhi", "\xff\xfeh\x00i\x00", "\xfe\xff\x00h\x00i"} {
		if got, err := read(saved); got != "hi" || err != nil {
			t.Errorf("%q gives %q, %v", saved, got, err)
		}
	}
	if _, err := read(strings.Repeat("x", MaxFile+1)); err == nil || !strings.Contains(err.Error(), "1 MiB") {
		t.Errorf("a large file gives %v", err)
	}
	if _, err := ReadFile(path + "/below"); !os.IsNotExist(err) {
		t.Errorf("a path below a file gives %v", err)
	}
	if _, err := ReadFile(t.TempDir()); err == nil {
		t.Error("a directory was read")
	}
}

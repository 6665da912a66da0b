package node

import (
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/runtimewait/runtimewait/internal/text"
)

var (
	//go:embed files.sh
	filesScript string
	//go:embed inotify.pl
	inotifyScript string
)

// readScript is files.sh after what it uses. inotify.pl has no single quote, so it can stand between two.
var readScript = socketsScript + "inotify_script='" + inotifyScript + "'\n" + filesScript

// The limits of reading a node's files. maxRequests of smallFile each fit in one command's output.
const (
	smallFile    = 32 << 10
	maxRequests  = 120
	maxBatches   = 32
	batchTimeout = 15 * time.Second
)

// request is one look at a path. A file that turns out not to be small is requested again, alone and whole.
type request struct {
	op   operation
	path string
}

type answer struct {
	file *file
	err  error
}

// cache holds what has been fetched from a node, and what is wanted next.
type cache struct {
	node    Remote
	answers map[request]answer
	pid     int
	// err, once set, is the answer to everything that has not been fetched.
	err error

	mu     sync.Mutex
	wanted []request
	// large has the files that did not fit in a batch.
	large []request
}

// ReadFiles implements [Node]. A command for each file would cost a round trip each, so read runs against a cache:
// what it misses is answered with a guess and fetched in one command, and it runs again until it misses nothing.
func (run Remote) ReadFiles(ctx context.Context, socket string, read func(Files, int)) {
	c := &cache{node: run, answers: map[request]answer{}, wanted: []request{{opServer, socket}}}
	for batches := 0; ; batches++ {
		if batches == maxBatches {
			c.err = fmt.Errorf("the checks need more than the limit of %d commands", maxBatches)
		}
		read(Files(c.lookUp), c.pid)
		if c.err != nil || len(c.wanted)+len(c.large) == 0 {
			return
		}
		if len(c.large) > 0 {
			c.fetch(ctx, c.large[:1], maxFile)
		} else {
			c.fetch(ctx, c.wanted[:min(len(c.wanted), maxRequests)], smallFile)
		}
		c.wanted = nil
	}
}

func (c *cache) lookUp(op operation, path string) (*file, error) {
	wanted := request{op, path}
	if known, ok := c.answers[wanted]; ok {
		return known.file, known.err
	}
	if c.err != nil {
		return nil, c.err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if !slices.Contains(c.wanted, wanted) {
		c.wanted = append(c.wanted, wanted)
	}
	// These guesses make a reader go on to its other paths, so that they join this batch.
	if op == opLstat {
		return &file{mode: fs.ModeDir}, nil
	}
	return nil, fs.ErrNotExist
}

// fetch answers at least the first of requests, or sets c.err.
func (c *cache) fetch(parent context.Context, requests []request, limit int) {
	ctx, cancel := context.WithTimeout(parent, batchTimeout)
	defer cancel()
	boundary := rand.Text()
	args := []string{boundary, strconv.Itoa(limit)}
	for _, r := range requests {
		args = append(args, string(r.op), r.path)
	}
	output, err := c.node.Run(ctx, Script(FilesScript, readScript, args...)...)

	// The boundary comes first, and after each answer. What follows the last one is incomplete.
	parts := strings.Split(output.Stdout, "\n"+boundary+"\n")
	if len(parts) == 1 {
		c.err = errors.New("the node's shell failed" + text.Suffix(text.LastLines(output.Stderr, 1)))
		if err != nil {
			c.err = errors.New(err.Error()) // not wrapped: an engine's missing socket must not pass for a missing file
		}
		return
	}
	complete := parts[1 : len(parts)-1]
	for i, r := range requests {
		c.large = slices.DeleteFunc(slices.Clone(c.large), func(other request) bool { return other == r })
		if i == len(complete) {
			// The command stopped at this one, so the next batch goes without it.
			c.answers[r] = answer{err: errReadTimedOut}
			break
		}
		c.store(r, complete[i], limit)
	}
	if parent.Err() != nil {
		c.err = errReadTimedOut
	}
}

// fileModes has the kinds of file that files.sh reports.
var fileModes = map[string]fs.FileMode{"file": 0, "directory": fs.ModeDir, "link": fs.ModeSymlink, "other": fs.ModeIrregular}

// store reads one answer of files.sh: a line that says what is there, and then the content.
func (c *cache) store(r request, reply string, limit int) {
	head, content, _ := strings.Cut(reply, "\n")
	kind, detail, _ := strings.Cut(head, " ")
	mode, exists := fileModes[kind]
	switch {
	case r.op == opServer:
		c.pid, _ = strconv.Atoi(kind)
		if content != "" {
			c.answers[request{opRead, fmt.Sprintf("/proc/%d/status", c.pid)}] = answer{file: &file{content: content}}
		}
	case kind == "missing":
		c.answers[r] = answer{err: fs.ErrNotExist}
	case kind == "failed":
		c.answers[r] = answer{err: errors.New(detail)}
	case !exists || strings.HasSuffix(content, "\n"+Marker+"failed"):
		c.answers[r] = answer{err: fs.ErrPermission}
	case len(content) >= limit && limit < maxFile:
		c.large = append(c.large, r)
	default:
		permissions, size := parseListing(detail)
		c.answers[r] = answer{file: &file{mode: mode | permissions, size: max(size, int64(len(content))), content: content}}
	}
}

// parseListing reads the permissions and size from a line of ls -n, which unlike stat is on every node.
func parseListing(line string) (permissions fs.FileMode, size int64) {
	fields := strings.Fields(line)
	if len(fields) < 5 || len(fields[0]) < len("-rwxrwxrwx") {
		return 0, 0
	}
	for _, bit := range fields[0][1:10] {
		permissions <<= 1
		if !strings.ContainsRune("-ST", bit) {
			permissions |= 1
		}
	}
	size, _ = strconv.ParseInt(fields[4], 10, 64)
	return permissions, size
}

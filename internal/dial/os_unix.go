//go:build unix

package dial

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/user"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/runtimewait/runtimewait/internal/fault"
)

func isPipe(string) bool { return false }

func connectPipe(context.Context, string) (*Conn, *fault.Error) {
	return nil, fault.Newf(fault.BadEndpoint, "named pipes exist only on Windows")
}

// hasListener makes no connection, which would start a socket-activated daemon. It connects a socket of the wrong
// type: the kernel says so if something is bound to the file, and refuses as usual if not.
func hasListener(path string) bool {
	conn, err := net.Dial("unixgram", path)
	if err == nil {
		conn.Close()
	}
	return errors.Is(err, syscall.EPROTOTYPE)
}

func isRefused(err error) bool { return errors.Is(err, syscall.ECONNREFUSED) }

// ownerAndCaller describes both sides of a denied permission.
func ownerAndCaller(path string) string {
	gids, _ := os.Getgroups() // without them, the primary group still says something
	gids = append(gids, os.Getegid())
	slices.Sort(gids)
	var groups []string
	for _, gid := range slices.Compact(gids) {
		groups = append(groups, groupName(gid))
	}
	caller := fmt.Sprintf("the caller is %s, in groups %s", userName(os.Geteuid()), strings.Join(groups, ", "))

	visible, info := nearestExisting(path)
	if info == nil {
		return caller
	}
	stat, ok := info.Sys().(*syscall.Stat_t)
	if !ok {
		return caller
	}
	owner := fmt.Sprintf("owner %s:%s, mode %04o", userName(int(stat.Uid)), groupName(int(stat.Gid)), info.Mode().Perm())
	if visible != path {
		owner = "the directory " + visible + " has " + owner
	}
	return owner + "; " + caller
}

func userName(uid int) string {
	if found, err := user.LookupId(strconv.Itoa(uid)); err == nil {
		return found.Username
	}
	return strconv.Itoa(uid)
}

func groupName(gid int) string {
	if found, err := user.LookupGroupId(strconv.Itoa(gid)); err == nil {
		return found.Name
	}
	return strconv.Itoa(gid)
}

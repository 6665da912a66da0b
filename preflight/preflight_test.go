package preflight

import (
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

func TestTheConstantsNameTheChecksInOrder(t *testing.T) {
	want := []Check{CgroupDriver, MountPropagation, CNI, CRIVersion, CgroupLeak, Responsive, OCIRuntime, KubeletSupport, Inotify}
	var got []Check
	for _, f := range Run(Config{}, Runtime{}, nil).Findings {
		got = append(got, f.Check)
		if f.Result != Unknown {
			t.Errorf("with no evidence, got %+v", f)
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if report := Run(Config{Skip: want}, Runtime{}, nil); len(report.Findings) > 0 {
		t.Errorf("skipped checks gave %+v", report)
	}
	if (Config{Skip: want}).Validate() != nil || (Config{Skip: []Check{"dns"}}).Validate() == nil {
		t.Error("Validate does not go by the checks' names")
	}
}

func TestEveryFieldOfARuntimeReachesTheChecks(t *testing.T) {
	runtime := Runtime{"a", "b", "c", "d", map[string]string{"e": "f"}, true, "g", 7, errors.New("h"), true, "i", "j", "k"}
	given := reflect.ValueOf(runtime)
	for _, field := range reflect.VisibleFields(given.Type()) {
		got := reflect.ValueOf(runtime.facts()).FieldByName(field.Name).Interface()
		if !reflect.DeepEqual(got, given.FieldByName(field.Name).Interface()) {
			t.Errorf("%s became %v", field.Name, got)
		}
	}
}

func TestHintsAreForGoAndHaveNoMarker(t *testing.T) {
	const private = "20 1 8:1 / / rw - ext4 /dev/sda1 rw\n"
	files := fstest.MapFS{
		"proc/7/status":    {Data: []byte("Name:\tcontainerd\n")},
		"proc/7/mountinfo": {Data: []byte(private)},
		"proc/1/mountinfo": {Data: []byte(private)},
	}
	var hints string
	for _, f := range Run(Config{}, Runtime{Name: "containerd", CRIVersion: "v1", CgroupDriver: "cgroupfs", PID: 7}, files).Findings {
		hints += f.Hint + "\n"
	}
	if !strings.Contains(hints, "(mount --make-rshared /)") || !strings.Contains(hints, "Config.CgroupDriver") || strings.Contains(hints, "{") {
		t.Errorf("got:\n%s", hints)
	}
}

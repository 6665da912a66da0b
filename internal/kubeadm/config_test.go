package kubeadm

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/runtimewait/runtimewait/internal/yamlnode"
)

// The files in testdata say the same in different forms. test/e2e checks that the real kubeadm agrees.
func TestEveryFormReadsTheSame(t *testing.T) {
	names, _ := filepath.Glob("testdata/*.yaml")
	if len(names) == 0 {
		t.Fatal("testdata is empty")
	}
	for _, name := range names {
		data, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		clean := strings.ReplaceAll(string(data), "\r", "")
		for saved, content := range map[string]string{
			"as it is": clean, "with a BOM and CRLF": "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"), "with no last newline": strings.TrimSpace(clean),
		} {
			config, err := Parse([]byte(content), name, "")
			if err != nil {
				t.Errorf("%s: %v", saved, err)
				continue
			}
			if config.Socket.String() != "unix:///run/custom.sock" || !strings.HasPrefix(filepath.Base(name), string(config.Action)) ||
				config.KubeletArgs[0] != (Arg{"feature-gates", "KubeletCgroupDriverFromCRI=true"}) {
				t.Errorf("%s %s: got %+v", name, saved, config)
			}
			if config.Action == Init && yamlnode.Get(config.Kubelet, "cgroupDriver").Value != "cgroupfs" {
				t.Errorf("%s %s: the driver is not cgroupfs", name, saved)
			}
		}
	}
}

const (
	initHead    = "apiVersion: kubeadm.k8s.io/v1beta4\nkind: InitConfiguration\n"
	joinHead    = "apiVersion: kubeadm.k8s.io/v1beta3\nkind: JoinConfiguration\n"
	clusterHead = "apiVersion: kubeadm.k8s.io/v1beta4\nkind: ClusterConfiguration\n"
	kubeletHead = "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n"
)

func mustParse(t *testing.T, content string, action Action) *Config {
	t.Helper()
	config, err := Parse([]byte(content), "k.yaml", action)
	if err != nil {
		t.Fatal(err)
	}
	return config
}

func TestTheActionChoosesTheDocument(t *testing.T) {
	const both = joinHead + "nodeRegistration: {criSocket: /join.sock}\n---\n" + initHead + "nodeRegistration: {criSocket: /init.sock}\n"
	for action, want := range map[Action]string{"": "/init.sock", Init: "/init.sock", Join: "/join.sock"} {
		if got := mustParse(t, both, action).Socket.Path; got != want {
			t.Errorf("for %q got %s, want %s", action, got, want)
		}
	}
	if got := mustParse(t, clusterHead+"---\n"+joinHead, "").Action; got != Join {
		t.Errorf("a JoinConfiguration with no InitConfiguration is read for %s", got)
	}
}

func TestASilentConfigLeavesTheSocketToKubeadm(t *testing.T) {
	for _, content := range []string{
		clusterHead, initHead, "# a comment\n---\n" + initHead + "---\n", initHead + "nodeRegistration:\n",
		initHead + "nodeRegistration: {criSocket: null}",
	} {
		if config := mustParse(t, content, ""); config.Socket != nil || config.Action != Init {
			t.Errorf("%q gave %+v", content, config)
		}
	}
}

func TestTheSocketIsReadInAnyVersion(t *testing.T) {
	for _, version := range []string{"v1", "v1beta2", "v2alpha1"} {
		for _, args := range []string{"{a: b}", "[{name: a, value: b}]", "[a=b]"} {
			config := mustParse(t, strings.Replace(initHead, "v1beta4", version, 1)+"nodeRegistration: {criSocket: /a.sock, kubeletExtraArgs: "+args+"}", "")
			if config.Socket.Path != "/a.sock" || !config.UnknownVersion {
				t.Errorf("%s gave %+v", version, config)
			}
		}
	}
}

func TestResetAndUpgrade(t *testing.T) {
	const reset = "apiVersion: kubeadm.k8s.io/v1beta4\nkind: ResetConfiguration\ncriSocket: /reset.sock\n"
	for _, config := range []*Config{mustParse(t, reset, ""), mustParse(t, initHead+"---\n"+reset, Reset)} {
		if config.Action != Reset || config.Socket.Path != "/reset.sock" || !config.KeepsKubeletFiles {
			t.Errorf("got %+v", config)
		}
	}
	if config := mustParse(t, "apiVersion: kubeadm.k8s.io/v1beta4\nkind: UpgradeConfiguration\n", ""); config.Action != Upgrade || config.Socket != nil {
		t.Errorf("got %+v", config)
	}
}

func TestASocketOfTheKubeletsOwn(t *testing.T) {
	with := func(name, value string) string {
		return initHead + "nodeRegistration: {criSocket: /a.sock, kubeletExtraArgs: [{name: " + name + ", value: " + value + "}]}\n---\n" + kubeletHead
	}
	const images = "imageServiceEndpoint: unix:///b.sock"
	for content, want := range map[string]string{
		with("container-runtime-endpoint", "unix:///b.sock"):        "unix:///b.sock (kubeletExtraArgs in k.yaml)",
		with("image_service_endpoint", "unix:///b.sock"):            "unix:///b.sock (kubeletExtraArgs in k.yaml)",
		with("v", "2") + images:                                     "unix:///b.sock (imageServiceEndpoint in k.yaml)",
		with("image-service-endpoint", "unix:///a.sock") + images:   "",
		with("v", "2") + "containerRuntimeEndpoint: unix:///b.sock": "",
		joinHead + "---\n" + kubeletHead + images:                   "",
	} {
		if got := mustParse(t, content, "").KubeletContradiction(); !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Errorf("%q gave %q, want %q", content, got, want)
		}
	}
}

// doublingMerges returns mappings that each merge the one before twice.
func doublingMerges(count int) string {
	merges := "a0: &a0 {}\n"
	for i := range count {
		merges += fmt.Sprintf("a%d: &a%[1]d {<<: [*a%d, *a%[2]d]}\n", i+1, i)
	}
	return merges + fmt.Sprintf("nodeRegistration: *a%d", count)
}

func BenchmarkTheLargestConfigs(b *testing.B) {
	keys := "{" + strings.Repeat("a,", MaxSize/2-1000) + "}"
	for name, content := range map[string]string{
		"aliases":   initHead + "a: &a " + keys + "\nnodeRegistration: {kubeletExtraArgs: [" + strings.Repeat("*a,", 256) + "]}",
		"documents": initHead + strings.Repeat("---\n", MaxSize/5),
		"keys":      initHead + "<<: " + keys,
		"a bool":    initHead + "---\n" + kubeletHead + "failCgroupV1: " + keys,
		"merges":    initHead + doublingMerges(20000),
		"nesting":   initHead + "a: [" + strings.Repeat(strings.Repeat("[", 9000)+strings.Repeat("]", 9000)+",", 55) + "]",
		"comments":  initHead + "a:\n" + strings.Repeat("- a #\n#\n", MaxSize/9),
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				_, _ = Parse([]byte(content), "k.yaml", "")
			}
		})
	}
}

func TestASeparatorMayHaveSpaceAndAComment(t *testing.T) {
	for _, separator := range []string{"---\t", "--- ", "---#a", "---\t# a", "--- # a\r"} {
		if config := mustParse(t, separator+"\n"+initHead+separator+"\n"+kubeletHead, ""); config.Kubelet == nil {
			t.Errorf("%q does not separate documents", separator)
		}
	}
}

func TestEachDocumentMayStartWithAByteOrderMark(t *testing.T) {
	if config := mustParse(t, "\ufeff"+initHead+"---\n\ufeff"+kubeletHead, ""); config.Kubelet == nil {
		t.Error("the second document was not read")
	}
}

func TestASocketsHostIsDroppedAsKubeadmDoes(t *testing.T) {
	if got := mustParse(t, initHead+"nodeRegistration: {criSocket: unix://var/run/custom.sock}", "").Socket.Path; got != "/run/custom.sock" {
		t.Errorf("got %s, want /run/custom.sock", got)
	}
}

func TestAKubeletConfigurationInAnotherGroupIsIgnored(t *testing.T) {
	if config := mustParse(t, initHead+"---\napiVersion: kubeadm.k8s.io/v1beta4\nkind: KubeletConfiguration\n", ""); config.Kubelet != nil {
		t.Error("the document was taken")
	}
}

func TestPatchesAndSkippedPhases(t *testing.T) {
	config := mustParse(t, initHead+"patches: {directory: /p}\nskipPhases: [addon, kubelet-start]", "")
	if config.PatchesDir != "/p" || !config.KeepsKubeletFiles {
		t.Errorf("got %+v", config)
	}
}

func TestAnErrorHasTheLineAndQuotesNothing(t *testing.T) {
	const node = initHead + "nodeRegistration:\n"
	for content, want := range map[string]string{
		"":          "it has no InitConfiguration or JoinConfiguration or",
		kubeletHead: "it has no InitConfiguration",
		"secret":    "line 1: the document needs a kind",
		initHead + "---\n" + kubeletHead + "a: secret\n b: c\n": "line 7: mapping values are not allowed",
		initHead + "---\n" + kubeletHead + "a: *secret\n":       "document 2 is not valid",
		initHead + "---\n" + initHead:                           "line 4: the document has the same kind as the one at line 1",
		"kind: InitConfiguration\napiVersion: secret/v1":        "line 2: the apiVersion does not begin",
		initHead + "nodeRegistration: secret":                   "line 3: nodeRegistration must be a mapping",
		node + "  criSocket: [secret]":                          "line 4: criSocket must be a string",
		node + "  criSocket: tcp://secret:1":                    "line 4: criSocket must be a socket",
		node + "  criSocket: unix://secret":                     "line 4: criSocket must be a socket",
		node + "  criSocket: /" + strings.Repeat("secret", 20):  "at most 107 bytes",
		initHead + strings.Repeat("#", MaxSize):                 "larger than the limit of 1 MiB",
		initHead + "nodeRegistration: &secret {<<: *secret}":    "line 3: an anchor contains itself",
		initHead + "a: &a {" + strings.Repeat("a,", 5000) + "}\nnodeRegistration: {kubeletExtraArgs: [" + strings.Repeat("*a,", 256) + "]}": "aliases written out, is larger than the limit of 1024 KiB",
		initHead + doublingMerges(80): "aliases written out",
	} {
		_, err := Parse([]byte(content), "k.yaml", "")
		if got := fmt.Sprint(err); !strings.HasPrefix(got, "k.yaml: ") || !strings.Contains(got, want) || strings.Contains(got, "secret") {
			t.Errorf("%.200q gave %v, want %q", content, err, want)
		}
	}
	if _, err := Parse([]byte(initHead), "k.yaml", Join); !strings.Contains(fmt.Sprint(err), "it has no JoinConfiguration") {
		t.Errorf("a config for init gave kubeadm join %v", err)
	}
}

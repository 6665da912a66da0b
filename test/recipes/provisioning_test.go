package recipes

import (
	"fmt"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/runtimewait/runtimewait/test/lab"
)

// kubeadmStandIn asks the runtime once, as kubeadm's preflight does, and leaves a record of whether it answered.
// The timeout is only for a slow answer: crictl fails at once if nothing listens.
const kubeadmStandIn = `#!/bin/sh
if crictl --max-retries=0 --timeout=1m ps >/dev/null; then echo "$1 worked"; else echo "$1 failed"; fi >>/run/kubeadm-ran
`

// addProvisioners makes cloud-init and Ansible look installed.
const addProvisioners = `mkdir /var/upper /var/work
mount -t overlay -o lowerdir=/provisioners/usr:/usr,upperdir=/var/upper,workdir=/var/work overlay /usr`

// provisionedNode has no network, so cloud-init can reach no metadata service.
type provisionedNode struct{ *lab.Node }

func TestProvisioning(t *testing.T) {
	node := provisionedNode{lab.StartEngine(t).Create(t, "--volume", lab.Cached("provisioners")+":/provisioners:ro")}
	node.Put("/usr/local/bin/kubeadm", kubeadmStandIn, 0o755)
	lab.Run(t, "docker", "cp", lab.Shared()+"/bin/runtimewait", node.Name+":/root")
	lab.Run(t, "runtimewait", node.Start().Endpoint())
	node.Sh(addProvisioners + "; cp /etc/containerd/config.toml /root/config.toml")

	// The play is first, since it installs the binary.
	t.Run("Ansible", node.testAnsible)
	t.Run("kubeadm", node.testKubeadm)
	t.Run("Ignition", node.testIgnition)
	t.Run("cloud-init", node.testCloudInit)
}

// lateContainerd stops it, and edits its config with sed. It starts again only once a wait has begun,
// so that a recipe that did not wait would fail.
func (n provisionedNode) lateContainerd(edit string) {
	n.Sh(fmt.Sprintf(`systemctl stop containerd; systemctl reset-failed; rm -f /run/kubeadm-ran
		sed '%s' /root/config.toml >/etc/containerd/config.toml
		systemd-run sh -c 'until pgrep -x runtimewait; do sleep 0.2; done; sleep 0.3; systemctl start containerd'`, edit))
}

func (n provisionedNode) wantKubeadm(t *testing.T, want string) {
	t.Helper()
	if got := n.Sh("cat /run/kubeadm-ran 2>/dev/null || echo never ran"); got != want {
		t.Errorf("kubeadm's record is %q, want %q", got, want)
	}
}

const disableCRI = "1a " + withoutCRI

func (n provisionedNode) testAnsible(t *testing.T) {
	n.Put("/root/play.yaml", recipe(t, "Ansible"), 0)
	n.Put("/root/hosts", "[control_plane]\nnode ansible_connection=local ansible_python_interpreter=/usr/bin/python3\n", 0)
	play := n.Exec("env", "LC_ALL=C.UTF-8", "ANSIBLE_GATHERING=explicit", "ansible-playbook", "--inventory", "/root/hosts", "/root/play.yaml")

	n.lateContainerd("")
	lab.Run(t, play...)
	n.wantKubeadm(t, "init worked")

	n.Put("/root/play.yaml", impatient(recipe(t, "Ansible")), 0)
	n.lateContainerd(disableCRI)
	fails(t, play, "CRIDisabled", "fix: remove")
	n.wantKubeadm(t, "never ran")
}

func (n provisionedNode) testKubeadm(t *testing.T) {
	for line := range strings.Lines(recipe(t, "kubeadm")) {
		shell := []string{"env", "API_SERVER=192.0.2.1:6443", "TOKEN=abcdef.0123456789abcdef", "HASH=sha256:00", "sh", "-c"}
		line = strings.TrimPrefix(line, "sudo ") // the node has only root
		n.lateContainerd("")
		lab.Run(t, n.Exec(append(shell, line)...)...)
		n.wantKubeadm(t, strings.Fields(line)[3]+" worked")

		n.lateContainerd(disableCRI)
		fails(t, n.Exec(append(shell, impatient(line))...), "CRIDisabled", "fix: remove")
		n.wantKubeadm(t, "never ran")
	}
}

// testIgnition runs the script that cluster-api's bootstrap provider would have Ignition write.
func (n provisionedNode) testIgnition(t *testing.T) {
	commands := yamlRecipe[map[string][]string](t, "`preKubeadmCommands` with Ignition")["preKubeadmCommands"]
	script := "set -e\n" + strings.Join(commands, "\n") + "\nkubeadm join --config /etc/kubeadm.yml\n"
	n.Put("/etc/kubeadm.yml", "apiVersion: kubeadm.k8s.io/v1beta4\nkind: JoinConfiguration\n", 0)
	n.Sh("mkdir -p /opt/bin; cp /root/runtimewait /opt/bin")

	n.lateContainerd("")
	lab.Run(t, n.Exec("bash", "-c", script)...)
	n.wantKubeadm(t, "join worked")

	n.lateContainerd(disableCRI)
	fails(t, n.Exec("bash", "-c", impatient(script)), "CRIDisabled", "fix: remove")
	n.wantKubeadm(t, "never ran")
}

// cloudConfig has only the modules that a cluster-api node's user data needs.
const cloudConfig = `datasource_list: [NoCloud]
datasource: {NoCloud: {fs_label: null}}
network: {config: disabled}
system_info: {distro: debian}
cloud_init_modules: [write-files]
cloud_final_modules: [runcmd, scripts-user]
`

const bootCloudInit = `rm -rf /var/lib/cloud /run/cloud-init /run/kubeadm
mkdir -p /var/lib/cloud/seed/nocloud
cp /root/user-data /var/lib/cloud/seed/nocloud
echo 'instance-id: node' >/var/lib/cloud/seed/nocloud/meta-data
cloud-init init
cloud-init modules --mode final`

// putUserData writes what cluster-api's bootstrap provider would, for a node with a socket of its own.
func (n provisionedNode) putUserData(t *testing.T, verb, kind, path, socket string) {
	type file struct{ Path, Content string }
	spec := yamlRecipe[map[string][]string](t, "`preKubeadmCommands` with cloud-init")
	config := fmt.Sprintf("apiVersion: kubeadm.k8s.io/v1beta4\nkind: %s\nnodeRegistration: {criSocket: \"unix://%s\"}\n", kind, socket)
	userData, err := yaml.Marshal(struct {
		Files    []file   `yaml:"write_files"`
		Commands []string `yaml:"runcmd"`
	}{
		Files:    []file{{path, config}},
		Commands: append(spec["preKubeadmCommands"], fmt.Sprintf("CONTAINER_RUNTIME_ENDPOINT=unix://%s kubeadm %s --config %s", socket, verb, path)),
	})
	lab.Must(t, err)
	n.Put("/root/user-data", "#cloud-config\n"+string(userData), 0)
}

func (n provisionedNode) testCloudInit(t *testing.T) {
	n.Put("/etc/cloud/cloud.cfg", cloudConfig, 0)
	n.Sh("cp -r /provisioners/etc/cloud/cloud.cfg.d /etc/cloud")
	boot := n.Exec("sh", "-ec", bootCloudInit)

	n.putUserData(t, "join", "JoinConfiguration", "/run/kubeadm/kubeadm-join-config.yaml", "/run/custom.sock")
	n.lateContainerd(`$a [grpc]\naddress = "/run/custom.sock"`)
	lab.Run(t, boot...)
	n.wantKubeadm(t, "join worked")

	n.putUserData(t, "init", "InitConfiguration", "/run/kubeadm/kubeadm.yaml", "/run/containerd/containerd.sock")
	n.Sh("rm /run/kubeadm-ran; cp /root/config.toml /etc/containerd; systemctl mask --now containerd")
	fails(t, boot, "ServiceFailed", "cause: containerd.service is masked")
	n.wantKubeadm(t, "never ran")
}

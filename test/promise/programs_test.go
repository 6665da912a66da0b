package promise

import (
	"regexp"
	"slices"
	"strings"
)

const (
	kubernetesVersion = "v1.34.3"
	// registry is a server in the lab that has no image.
	registry = "127.0.0.1:5000"
)

// invocation is a program with a subcommand that uses its runtime.
type invocation struct {
	argv []string
	// needsRoot is set if it fails for any other user, whatever the runtime does.
	needsRoot bool
}

// program says how people call a program. It does not say which runtime a call will use: the program is the judge of that.
type program struct {
	name   string
	invoke func(dice, plan) invocation
	// variables returns some of those that the program reads.
	variables func(dice, plan) []string
}

var (
	kubeadm = program{"kubeadm", invokeKubeadm, crictlVariables} // which it ignores
	crictl  = program{"crictl", invokeCrictl, crictlVariables}
	ctr     = program{"ctr", invokeCtr, ctrVariables}
	docker  = program{"docker", invokeDocker, dockerVariables}
	compose = program{"docker-compose", invokeCompose, dockerVariables}
	kind    = program{"kind", invokeKind, kindVariables}
	podman  = program{"podman", invokePodman, podmanVariables}

	programs = []program{kubeadm, crictl, ctr, docker, compose, kind, podman}
)

func words(line string) []string { return strings.Fields(line) }

// spell writes a flag and its value in one of the ways that it may be written.
func spell(d dice, value string, names ...string) []string {
	name := pick(d, names...)
	return pick(d, []string{name, value}, []string{name + "=" + value})
}

func invokeKubeadm(d dice, p plan) invocation {
	pull := words("kubeadm config images pull")
	images := words("--kubernetes-version " + kubernetesVersion + " --image-repository " + registry)
	socket := spell(d, pick(d, "unix://", "unix://", "")+p.someCRISocket(d), "--cri-socket")
	config := spell(d, jobKubeadmYAML, "--config")
	preflight := words("kubeadm init phase preflight")
	return pick(d,
		invocation{argv: slices.Concat(pull, images)},
		invocation{argv: slices.Concat(pull, images)},
		invocation{argv: slices.Concat(pull, socket, images)},
		invocation{argv: slices.Concat(pull, config)},
		invocation{argv: slices.Concat(preflight, config), needsRoot: true},
	)
}

func invokeCrictl(d dice, p plan) invocation {
	flags := pick(d, nil, nil, nil,
		spell(d, "unix://"+p.someCRISocket(d), "-r", "--runtime-endpoint"),
		spell(d, "unix://"+p.someCRISocket(d), "-r", "--runtime-endpoint"),
		spell(d, jobCrictlYAML, "-c", "--config"),
	)
	others := pick(d, nil, nil, words("--timeout 20s"), words("-D"))
	return invocation{argv: slices.Concat(words("crictl"), others, flags, words(pick(d, "ps -a", "pods", "version", "images")))}
}

func crictlVariables(d dice, p plan) []string {
	endpoint := "CONTAINER_RUNTIME_ENDPOINT=unix://" + p.someCRISocket(d)
	return []string{pick(d, endpoint, endpoint, "CRI_CONFIG_FILE="+jobCrictlYAML)}
}

func invokeCtr(d dice, p plan) invocation {
	flags := pick(d, nil, spell(d, p.someContainerdSocket(d), "-a", "--address"))
	others := pick(d, nil, words("-n k8s.io"))
	return invocation{argv: slices.Concat(words("ctr"), others, flags, words(pick(d, "version", "namespaces list", "containers list")))}
}

func ctrVariables(d dice, p plan) []string {
	return []string{"CONTAINERD_ADDRESS=" + p.someContainerdSocket(d)}
}

func invokeDocker(d dice, p plan) invocation {
	flags := pick(d, nil, nil, nil,
		spell(d, "unix://"+p.someDockerSocket(d), "-H", "--host"),
		spell(d, pick(d, contextName, contextName, "default"), "-c", "--context"),
		spell(d, jobDockerDir, "--config"),
	)
	others := pick(d, nil, nil, words("--log-level error"))
	return invocation{argv: slices.Concat(words("docker"), others, flags, words(pick(d, "ps -a", "version", "images")))}
}

func dockerVariables(d dice, p plan) []string {
	host := "DOCKER_HOST=unix://" + p.someDockerSocket(d)
	context := "DOCKER_CONTEXT=" + contextName
	return pick(d, []string{host}, []string{host}, []string{context}, []string{host, context}, []string{"DOCKER_CONFIG=" + jobDockerDir})
}

func invokeCompose(d dice, p plan) invocation {
	flags := pick(d, nil, nil, nil, spell(d, "unix://"+p.someDockerSocket(d), "-H", "--host"), spell(d, contextName, "--context"))
	return invocation{argv: slices.Concat(words("docker-compose"), flags, words(pick(d, "ls", "-p app ps")))}
}

func invokeKind(d dice, _ plan) invocation {
	return invocation{argv: words(pick(d, "kind get clusters", "kind get nodes --name ci"))}
}

func kindVariables(d dice, p plan) []string {
	return pick(d, dockerVariables(d, p), dockerVariables(d, p), []string{"KIND_EXPERIMENTAL_PROVIDER=" + pick(d, "docker", "podman")})
}

func invokePodman(d dice, _ plan) invocation {
	flags := pick(d, nil, nil, spell(d, "unix://"+podmanSocket, "--url"), words("--remote"))
	// Rootless Podman needs subordinate IDs and their tools, which the lab does not have.
	return invocation{argv: slices.Concat(words("podman"), flags, words(pick(d, "ps", "images"))), needsRoot: true}
}

func podmanVariables(dice, plan) []string { return []string{"CONTAINER_HOST=unix://" + podmanSocket} }

var (
	// Only the runtime can have had this from the registry.
	imageNotFound = regexp.MustCompile(`failed to resolve .*` + regexp.QuoteMeta(registry) + `.*not found`)
	// kubeadm names each check that fails. Some always do, on a machine that has no kubelet.
	failedCheck    = regexp.MustCompile(`\[ERROR \w`)
	failedCRICheck = regexp.MustCompile(`\[ERROR CRI\]|talking to the container runtime`)
)

// hadItsRuntime reports whether a command succeeded, or is a kubeadm that failed only for want of something else.
func hadItsRuntime(output string, code int) bool {
	return code == 0 || imageNotFound.MatchString(output) || failedCheck.MatchString(output) && !failedCRICheck.MatchString(output)
}

# etcd 3.4 lacks the /livez and /readyz paths that kubeadm probes.
- {op: remove, path: /spec/containers/0/livenessProbe}
- {op: remove, path: /spec/containers/0/readinessProbe}
- {op: remove, path: /spec/containers/0/startupProbe}

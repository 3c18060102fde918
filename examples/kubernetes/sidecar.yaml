# tideline beside one service. Replace both images; examples/Containerfile builds the second.
# The namespace must admit these capabilities (Pod Security level "privileged").
apiVersion: v1
kind: Pod
metadata:
  name: service-with-tideline
  annotations:
    prometheus.io/scrape: "true"
    prometheus.io/port: "9477"
spec:
  # All that the two containers share.
  shareProcessNamespace: true
  containers:
    - name: service
      image: registry.example/service:1
    - name: tideline
      image: registry.example/tideline:1
      # On the pod's address, for Prometheus and the kubelet. Whoever reaches that port can read
      # stacks and command lines, so put a NetworkPolicy around it.
      args: [serve, --pod, --listen, ":9477", --dir, /captures, --dir-size, 1GiB,
             --max-memory, 1GiB]
      ports:
        - name: metrics
          containerPort: 9477
      securityContext:
        runAsUser: 0
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities:
          drop: [ALL]
          # Before Linux 6.10, and on Debian's or Ubuntu's kernels, add SYS_ADMIN and SYS_RESOURCE
          # and remove allowPrivilegeEscalation. docs/containers.md says what each is for.
          add: [BPF, PERFMON, SYS_PTRACE, DAC_READ_SEARCH]
      startupProbe:
        httpGet: {path: /healthz, port: metrics}
        periodSeconds: 2
        failureThreshold: 30
      livenessProbe:
        httpGet: {path: /healthz, port: metrics}
        periodSeconds: 30
        timeoutSeconds: 20
      resources:
        requests: {cpu: 50m, memory: 256Mi}
        # --max-memory and the rings. No CPU limit: a throttled reader loses events.
        limits: {memory: 1536Mi}
      volumeMounts:
        - {name: captures, mountPath: /captures}
  volumes:
    # It outlives restarts of either container, but not the pod.
    - name: captures
      emptyDir: {sizeLimit: 1100Mi}

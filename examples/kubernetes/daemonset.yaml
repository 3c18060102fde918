# Block latency of every node, with a capture set aside when a request takes two seconds.
# To trace a service too, add `--name REGEX` and the capabilities of sidecar.yaml.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: tideline
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: tideline}
  template:
    metadata:
      labels: {app.kubernetes.io/name: tideline}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9477"
    spec:
      hostPID: true
      automountServiceAccountToken: false
      tolerations:
        - operator: Exists
      containers:
        - name: tideline
          image: registry.example/tideline:1
          # On the pod's address, for Prometheus and the kubelet.
          args: [serve, --listen, ":9477", --dir, /captures, --dir-size, 256MiB,
                 --latency-threshold, 2s]
          ports:
            - name: metrics
              containerPort: 9477
          securityContext:
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              # SYS_RESOURCE is only for Linux 5.10, where maps count as locked memory.
              add: [BPF, PERFMON, SYS_RESOURCE]
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            failureThreshold: 30
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 30
            timeoutSeconds: 20
          resources:
            requests: {cpu: 20m, memory: 128Mi}
            limits: {memory: 512Mi}
          volumeMounts:
            - {name: captures, mountPath: /captures}
      volumes:
        - name: captures
          hostPath: {path: /var/lib/tideline, type: DirectoryOrCreate}

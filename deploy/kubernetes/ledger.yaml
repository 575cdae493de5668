# Three nodes on a PostgreSQL that you provide. They need the secret `verdict`: see docs/operations.md.
# It is a StatefulSet only so that each node keeps its rollback guard.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: verdict
spec:
  serviceName: verdict
  replicas: 3
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app: verdict}
  template:
    metadata:
      labels: {app: verdict}
    spec:
      # The service's name would otherwise become the variable VERDICT_PORT.
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: verdict}
      containers:
        - name: ledger
          image: verdict-ledger:0.1.0
          ports:
            - {name: http, containerPort: 8000}
          env:
            - name: VERDICT_DATABASE
              valueFrom:
                secretKeyRef: {name: verdict, key: database}
            - {name: VERDICT_KEY_FILE, value: /keys/signing.key}
            # Only the scheme is taken from a proxy's word. Narrow this to your ingress if you know its addresses.
            - {name: VERDICT_TRUSTED_PROXIES, value: "*"}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 10
          lifecycle:
            preStop:
              # Traffic goes on arriving for a moment after the pod has left the service.
              exec: {command: [sleep, "5"]}
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: guard, mountPath: /data}
            - {name: keys, mountPath: /keys, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: keys
          secret:
            secretName: verdict
            defaultMode: 288 # 0440
            items:
              - {key: signing.key, path: signing.key}
        - name: tmp
          emptyDir: {}
  volumeClaimTemplates:
    - metadata:
        name: guard
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 1Gi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: verdict
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: verdict}

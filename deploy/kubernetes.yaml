# Needs your build of the Dockerfile as `image`, KEDA for the last two objects, and a Secret named
# tenure with the keys TENURE_DATABASE_URL, TENURE_READ_TOKEN and TENURE_ADMIN_TOKEN.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: tenure-worker
spec:
  # No `replicas`, or each apply would undo the scaler's work.
  selector:
    matchLabels: {app: tenure-worker}
  template:
    metadata:
      labels: {app: tenure-worker}
    spec:
      terminationGracePeriodSeconds: 60 # the drain, and time to stop and requeue what outlasts it
      securityContext: {runAsNonRoot: true}
      containers:
        - name: worker
          image: tenure-app:1
          args: [worker, --concurrency, "20", --drain-timeout, 50s, --health-port, "8081", --log-format, json]
          env:
            - name: TENURE_DATABASE_URL
              valueFrom:
                secretKeyRef: {name: tenure, key: TENURE_DATABASE_URL}
          ports:
            - {name: health, containerPort: 8081}
          startupProbe:
            httpGet: {path: /livez, port: health}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe: # does not ask the database, so an outage there restarts no worker
            httpGet: {path: /livez, port: health}
            timeoutSeconds: 5
          readinessProbe: # holds a rollout back until the new workers take jobs
            httpGet: {path: /readyz, port: health}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 250m, memory: 256Mi}
            limits: {memory: 512Mi}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: tenure-dashboard
spec:
  replicas: 1
  selector:
    matchLabels: {app: tenure-dashboard}
  template:
    metadata:
      labels: {app: tenure-dashboard}
    spec:
      securityContext: {runAsNonRoot: true}
      containers:
        - name: dashboard
          image: tenure-app:1
          args: [dashboard, --host, 0.0.0.0, --port, "8080"]
          envFrom:
            - secretRef: {name: tenure}
          ports:
            - {name: http, containerPort: 8080}
          readinessProbe:
            tcpSocket: {port: http}
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 512Mi}
---
apiVersion: v1
kind: Service
metadata:
  name: tenure-dashboard
spec:
  selector: {app: tenure-dashboard}
  ports:
    - {port: 8080, targetPort: http}
---
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  name: tenure
spec:
  secretTargetRef:
    - {parameter: token, name: tenure, key: TENURE_READ_TOKEN}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: tenure-worker
spec:
  scaleTargetRef: {name: tenure-worker}
  minReplicaCount: 1 # it takes a worker to fire schedules, and to queue delayed jobs and retries
  maxReplicaCount: 10
  # The larger answer wins, so busy workers stay when the queue is empty. KEDA asks from its own
  # namespace: put yours in the URLs in place of `default`.
  triggers:
    - type: metrics-api
      authenticationRef: {name: tenure}
      metadata:
        url: http://tenure-dashboard.default.svc:8080/api/jobs/counts?state=queued
        valueLocation: queued
        targetValue: "100"
        authMode: bearer
    - type: metrics-api
      authenticationRef: {name: tenure}
      metadata:
        url: http://tenure-dashboard.default.svc:8080/api/jobs/counts?state=running
        valueLocation: running
        targetValue: "20"
        authMode: bearer

# Workers that archive the queue `orders`, to gzipped blobs in the container `archive`. They need no disk.
# Replace the image, `myaccount` and the client id.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: azconn-orders
  annotations:
    azure.workload.identity/client-id: 00000000-0000-0000-0000-000000000000
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: azconn-orders
spec:
  # No `replicas`: KEDA sets it.
  selector:
    matchLabels:
      app: azconn-orders
  template:
    metadata:
      labels:
        app: azconn-orders
        # Has the webhook set AZURE_CLIENT_ID, AZURE_TENANT_ID and AZURE_FEDERATED_TOKEN_FILE.
        azure.workload.identity/use: "true"
    spec:
      serviceAccountName: azconn-orders
      # A stop waits up to 5 s for receives, then stores its last blob, deletes and releases.
      # This lets each of those three time out once.
      terminationGracePeriodSeconds: 70
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: azconn
          image: registry.example.com/azconn:0.2.0
          args: [queue, drain, orders, --follow, --to-blobs, archive/orders, --gzip, --timeout, "20"]
          env:
            - name: AZURE_STORAGE_ACCOUNT
              value: myaccount
          resources:
            requests:
              cpu: 250m
              memory: 128Mi
            limits:
              memory: 512Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]

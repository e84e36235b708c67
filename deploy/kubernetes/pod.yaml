# What the workers and the trainer have in common.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: any
spec:
  podManagementPolicy: Parallel
  template:
    spec:
      enableServiceLinks: false # Or the service named mtlkt would set MTLKT_PORT to a URL.
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: mtlkt
          image: mtlkt
          envFrom:
            - configMapRef: {name: mtlkt}
            - secretRef: {name: mtlkt-credentials, optional: true} # For Kafka or S3.
          ports:
            - {name: http, containerPort: 8000}
          # The port answers once the model is loaded and Kafka is reached. A restore comes after that.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 120
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 20
            timeoutSeconds: 10
            failureThreshold: 6
          # Three failures, so that a short rebalance does not take every worker out of the service.
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 3
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: models, mountPath: /models}
            - {name: tokens, mountPath: /etc/mtlkt, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: models
          persistentVolumeClaim: {claimName: mtlkt-models}
        - name: tokens
          secret: {secretName: mtlkt-tokens}
        - name: tmp
          emptyDir: {sizeLimit: 1Gi}

# The model store and the ledger of erasures. Every pod writes to it, and it must allow hard links.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: mtlkt-models
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 5Gi}

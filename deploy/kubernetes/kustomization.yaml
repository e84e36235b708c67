# Make the namespace and the secret mtlkt-tokens first, as docs/operations.md says.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: mtlkt
labels:
  - pairs: {app.kubernetes.io/name: mtlkt}
    includeSelectors: true
resources:
  - workers.yaml
  - trainer.yaml
  - models.yaml
  - monitor.yaml
  - rules.yaml
patches:
  - path: pod.yaml
    target: {kind: StatefulSet}
images:
  - name: mtlkt
    newTag: 0.1.0
configMapGenerator:
  - name: mtlkt
    literals:
      - MTLKT_KAFKA=kafka:9092
      - MTLKT_TOKENS=/etc/mtlkt/tokens.toml

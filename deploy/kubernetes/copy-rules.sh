#!/usr/bin/env bash
# Prints the rules as a PrometheusRule: kustomize cannot put one file inside another.
set -euo pipefail
cd "$(dirname "$0")/../prometheus"
cat <<'END'
# Do not edit. Made by: deploy/kubernetes/copy-rules.sh > deploy/kubernetes/rules.yaml
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: mtlkt
spec:
  groups:
END
sed -e '/^groups:$/d' -e '/^ *#/d' -e '/^$/d' -e 's/^/  /' recording.yml alerts.yml

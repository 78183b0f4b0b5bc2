{{- if .Values.targets }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "pgflatline.name" . }}
  labels: {{- include "pgflatline.selector" . | nindent 4 }}
data:
  targets.yaml: |
    {{- toYaml (dict "version" 1 "targets" .Values.targets) | nindent 4 }}
{{- end }}
{{- with .Values.accept }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "pgflatline.name" $ }}-accept
  labels: {{- include "pgflatline.selector" $ | nindent 4 }}
data:
  accept.yaml: |
    {{- toYaml . | nindent 4 }}
{{- end }}
{{- with .Values.queues.declared }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "pgflatline.name" $ }}-declared-queues
  labels: {{- include "pgflatline.selector" $ | nindent 4 }}
data:
  queues.yaml: |
    {{- toYaml . | nindent 4 }}
{{- end }}
{{- if .Values.dashboards.enabled }}
{{- range $path, $_ := .Files.Glob "files/*.json" }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "pgflatline.name" $ }}-{{ base $path | trimPrefix "pgflatline-" | trimSuffix ".json" }}
  labels: {{- include "pgflatline.labels" (list $ $.Values.dashboards.labels) | nindent 4 }}
data:
  {{ base $path }}: |
    {{- $.Files.Get $path | nindent 4 }}
{{- end }}
{{- end }}

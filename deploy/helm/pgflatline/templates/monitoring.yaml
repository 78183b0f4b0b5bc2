{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "pgflatline.name" . }}
  labels: {{- include "pgflatline.labels" (list . .Values.serviceMonitor.labels) | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "pgflatline.selector" . | nindent 6 }}
  endpoints:
    # A pod's address changes with every restart, and alerts would start again with it.
    - port: http
      interval: {{ .Values.serviceMonitor.interval }}
      honorLabels: true # keeps the spans' own service label
      relabelings:
        - {targetLabel: instance, replacement: {{ include "pgflatline.name" . }}}
        - {action: labeldrop, regex: pod|service}
    {{- range .Values.targets }}
    - port: http
      path: /probe
      params: {target: [{{ quote .name }}]}
      interval: {{ $.Values.serviceMonitor.interval }}
      relabelings:
        - {targetLabel: instance, replacement: {{ quote .name }}}
        - {action: labeldrop, regex: pod|service}
        {{- range $name, $value := .labels }}
        - {targetLabel: {{ quote $name }}, replacement: {{ quote $value }}}
        {{- end }}
    {{- end }}
{{- end }}
{{- if .Values.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "pgflatline.name" . }}
  labels: {{- include "pgflatline.labels" (list . .Values.prometheusRule.labels) | nindent 4 }}
spec:
  {{- .Files.Get "files/pgflatline.rules.yaml" | nindent 2 }}
{{- end }}

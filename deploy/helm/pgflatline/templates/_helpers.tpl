{{- define "pgflatline.name" -}}
{{ ternary .Release.Name (printf "%s-pgflatline" .Release.Name) (contains "pgflatline" .Release.Name) | trunc 52 | trimSuffix "-" }}
{{- end }}

{{- define "pgflatline.selector" -}}
app.kubernetes.io/name: pgflatline
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* Takes a list: the chart's context, and further labels. */}}
{{- define "pgflatline.labels" -}}
{{ include "pgflatline.selector" (first .) }}
{{- range $name, $value := last . }}
{{ $name }}: {{ $value | quote }}
{{- end }}
{{- end }}

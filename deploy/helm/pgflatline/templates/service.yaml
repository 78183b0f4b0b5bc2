apiVersion: v1
kind: Service
metadata:
  name: {{ include "pgflatline.name" . }}
  labels: {{- include "pgflatline.selector" . | nindent 4 }}
spec:
  selector: {{- include "pgflatline.selector" . | nindent 4 }}
  ports:
    - {name: http, port: 10187, targetPort: http}
    {{- if .Values.otlp.enabled }}
    - {name: otlp-grpc, port: 4317, targetPort: otlp-grpc, appProtocol: grpc}
    - {name: otlp-http, port: 4318, targetPort: otlp-http}
    {{- end }}

{{- if not (or .Values.dsnSecret.name .Values.targets) }}
{{- fail "Set dsnSecret.name for one server, or targets for many." }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "pgflatline.name" . }}
  labels: {{- include "pgflatline.selector" . | nindent 4 }}
spec:
  replicas: 1
  strategy: {type: Recreate} # two pods at once would give Prometheus the same series twice
  selector:
    matchLabels: {{- include "pgflatline.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "pgflatline.labels" (list . .Values.podLabels) | nindent 8 }}
      annotations:
        checksum/targets: {{ toYaml .Values.targets | sha256sum | quote }}
    spec:
      automountServiceAccountToken: false
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65534
        runAsGroup: 65534
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: pgflatline
          image: {{ .Values.image | quote }}
          imagePullPolicy: {{ .Values.imagePullPolicy }}
          args:
            - serve
            {{- if .Values.targets }}
            - --config.file=/etc/pgflatline/targets.yaml
            {{- end }}
            {{- if .Values.otlp.enabled }}
            - --otlp.grpc-address=:4317
            - --otlp.http-address=:4318
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          {{- with .Values.dsnSecret }}{{ if .name }}
          env:
            - name: PGFLATLINE_DSN
              valueFrom:
                secretKeyRef: {name: {{ quote .name }}, key: {{ quote .key }}}
          {{- end }}{{ end }}
          ports:
            - {name: http, containerPort: 10187}
            {{- if .Values.otlp.enabled }}
            - {name: otlp-grpc, containerPort: 4317}
            - {name: otlp-http, containerPort: 4318}
            {{- end }}
          {{- if .Values.tcpProbes }}
          livenessProbe: {tcpSocket: {port: http}}
          readinessProbe: {tcpSocket: {port: http}}
          {{- else }}
          livenessProbe: {httpGet: {path: /-/healthy, port: http}}
          readinessProbe: {httpGet: {path: /-/ready, port: http}}
          {{- end }}
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            {{- if .Values.targets }}
            - {name: targets, mountPath: /etc/pgflatline/targets.yaml, subPath: targets.yaml, readOnly: true}
            {{- end }}
            {{- if .Values.passwordsSecret }}
            - {name: passwords, mountPath: /etc/pgflatline/passwords, readOnly: true}
            {{- end }}
            {{- range .Values.extraVolumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        {{- if .Values.targets }}
        - name: targets
          configMap: {name: {{ include "pgflatline.name" . }}}
        {{- end }}
        {{- with .Values.passwordsSecret }}
        - name: passwords
          secret: {secretName: {{ quote . }}}
        {{- end }}
        {{- range .Values.extraVolumes }}
        - {{ toJson . }}
        {{- end }}

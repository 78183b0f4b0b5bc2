{{- if not (or .Values.dsnSecret.name .Values.targets) }}
{{- fail "Set dsnSecret.name for one server, or targets for many." }}
{{- end }}
{{- if and .Values.passwordCommand (not .Values.dsnSecret.name) }}
{{- fail "passwordCommand goes with dsnSecret.name; a target takes password_command." }}
{{- end }}
{{- $memory := printf "%dMi" (add 64 (ternary 136 0 .Values.otlp.enabled) (mul 10 (len .Values.targets))) }}
{{- $resources := deepCopy (default dict .Values.resources) }}
{{- if not (dig "limits" "memory" "" $resources) }}
{{- $resources = merge $resources (dict "requests" (dict "memory" $memory)) }}
{{- end }}
{{- $commands := .Values.passwordCommand }}
{{- range .Values.targets }}{{ $commands = or $commands .password_command }}{{ end }}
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
        checksum/accept: {{ toYaml .Values.accept | sha256sum | quote }}
        checksum/queues: {{ toYaml .Values.queues.declared | sha256sum | quote }}
    spec:
      {{- with .Values.serviceAccountName }}
      serviceAccountName: {{ quote . }}
      {{- end }}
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
            {{- if .Values.accept }}
            - --accept.file=/etc/pgflatline/accept.yaml
            {{- end }}
            {{- with .Values.queues }}
            {{- if .declared }}
            - --queues.file=/etc/pgflatline/queues.yaml
            {{- end }}
            {{- if .measure }}
            - --queues.measure
            {{- end }}
            - --queues.stall-after={{ .stallAfter }}
            - --queues.limit={{ int .limit }}
            {{- end }}
            {{- if .Values.otlp.enabled }}
            - --otlp.grpc-address=:4317
            - --otlp.http-address=:4318
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            {{- with .Values.dsnSecret }}{{ if .name }}
            - name: PGFLATLINE_DSN
              valueFrom:
                secretKeyRef: {name: {{ quote .name }}, key: {{ quote .key }}}
            {{- end }}{{ end }}
            {{- with .Values.passwordCommand }}
            - {name: PGFLATLINE_PASSWORD_COMMAND, value: {{ quote . }}}
            {{- end }}
            {{- if $commands }}
            - {name: HOME, value: /home/pgflatline} # the clouds' token programs write there
            {{- end }}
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
          resources: {{ toJson $resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            {{- if .Values.targets }}
            - {name: targets, mountPath: /etc/pgflatline/targets.yaml, subPath: targets.yaml, readOnly: true}
            {{- end }}
            {{- if .Values.accept }}
            - {name: accept, mountPath: /etc/pgflatline/accept.yaml, subPath: accept.yaml, readOnly: true}
            {{- end }}
            {{- if .Values.queues.declared }}
            - {name: queues, mountPath: /etc/pgflatline/queues.yaml, subPath: queues.yaml, readOnly: true}
            {{- end }}
            {{- if $commands }}
            - {name: home, mountPath: /home/pgflatline}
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
        {{- if .Values.accept }}
        - name: accept
          configMap: {name: {{ include "pgflatline.name" . }}-accept}
        {{- end }}
        {{- if .Values.queues.declared }}
        - name: queues
          configMap: {name: {{ include "pgflatline.name" . }}-declared-queues}
        {{- end }}
        {{- if $commands }}
        - {name: home, emptyDir: {}}
        {{- end }}
        {{- with .Values.passwordsSecret }}
        - name: passwords
          secret: {secretName: {{ quote . }}}
        {{- end }}
        {{- range .Values.extraVolumes }}
        - {{ toJson . }}
        {{- end }}

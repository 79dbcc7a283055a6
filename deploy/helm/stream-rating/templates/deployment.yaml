{{- /* Another app id is another, empty app. An upgrade moves to one only when appId says so. */}}
{{- $running := dig "spec" "template" "spec" "containers" list (lookup "apps/v1" "Deployment" .Release.Namespace (include "name" .)) }}
{{- range $container := $running }}
{{- range $container.env }}
{{- if and (eq .name "STREAM_RATING_APP_ID") (not $.Values.appId) (not (has . $.Values.env)) (ne (.value | default "") (include "appId" $)) }}
{{- fail (printf "This release's ratings are in the app %q, and this upgrade would start the app %q. Set appId to the one that you mean." .value (include "appId" $)) }}
{{- end }}
{{- end }}
{{- end }}
{{- $pod := include "pod" . | fromYaml }}
{{- $container := include "container" . | fromYaml }}
{{- if include "makesToken" . }}
{{- $secret := dict "secretName" (printf "%s-http-token" (include "name" .)) "defaultMode" 288 }}
{{- $_ := set $pod "volumes" (append $pod.volumes (dict "name" "http-token" "secret" $secret)) }}
{{- $_ := set $container "volumeMounts" (append $container.volumeMounts (dict "name" "http-token" "mountPath" "/http-token" "readOnly" true)) }}
{{- $_ := set $container "env" (append $container.env (dict "name" "STREAM_RATING_HTTP_TOKEN_FILE" "value" "/http-token/token")) }}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "metadata" . | nindent 2 }}
  annotations: {{ toJson .Values.annotations }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    {{- if and $running (ne (first $running).image $container.image) }}
    type: Recreate  # workers of two releases must not share a group
    rollingUpdate: null
    {{- else }}
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
    {{- end }}
  selector:
    matchLabels:
      {{- include "selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "selector" . | nindent 8 }}
        {{- with .Values.podLabels }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      annotations:
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
        checksum/config: {{ include (print .Template.BasePath "/configmap.yaml") . | sha256sum }}
    spec:
      {{- toYaml $pod | nindent 6 }}
      terminationGracePeriodSeconds: 30
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "selector" . | nindent 14 }}
      containers:
        - name: worker
          args: [worker, --config, /config/settings.toml]
          {{- toYaml $container | nindent 10 }}
          ports:
            - {name: http, containerPort: 6066}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 90
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 15
            timeoutSeconds: 10
            failureThreshold: 4
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources: {{ toJson .Values.resources }}

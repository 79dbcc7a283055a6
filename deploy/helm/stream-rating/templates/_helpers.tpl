{{- define "name" -}}
{{ ternary .Release.Name (printf "%s-%s" .Release.Name .Chart.Name) (contains .Chart.Name .Release.Name) | trunc 52 | trimSuffix "-" }}
{{- end }}

{{- define "selector" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "metadata" -}}
name: {{ include "name" . }}
labels:
  {{- include "selector" . | nindent 2 }}
{{- end }}

{{- /* One of the settings file's top-level text values. Older Helms have no fromToml. */}}
{{- define "setting" -}}
{{- $top := regexSplit "(?m)^\\s*\\[" .config 2 | first }}
{{- $line := regexFind (printf "(?m)^\\s*[\"']?%s[\"']?\\s*=\\s*[\"']?[^\"'\\s#]+" .name) $top }}
{{- regexReplaceAll "^[^=]*=\\s*[\"']?" $line "" }}
{{- end }}

{{- define "appId" -}}
{{- .Values.appId | default (include "setting" (dict "config" .Values.config "name" "app[_-]id")) | default .Release.Name }}
{{- end }}

{{- define "serviceAccount" -}}
{{- .Values.serviceAccount.name | default (ternary (include "name" .) "default" .Values.serviceAccount.create) }}
{{- end }}

{{- /* Not empty if the chart is to make the API's token, since its user has neither given one nor made the API public. */}}
{{- define "makesToken" -}}
{{- $inConfig := include "setting" (dict "config" .Values.config "name" "http[_-](token|token[_-]file|public)") }}
{{- $inEnv := regexMatch "STREAM_RATING_HTTP_(TOKEN|PUBLIC)" (toJson .Values.env) }}
{{- if and .Values.makeToken (not $inEnv) (has $inConfig (list "" "false")) }}true{{ end }}
{{- end }}

{{- /* What the workers' pods and the backup's share. */}}
{{- define "pod" -}}
serviceAccountName: {{ include "serviceAccount" . | quote }}
automountServiceAccountToken: {{ .Values.serviceAccount.automountToken }}
enableServiceLinks: false  # their variables would begin with STREAM_RATING_, like our settings
imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
nodeSelector: {{ toJson .Values.nodeSelector }}
tolerations: {{ toJson .Values.tolerations }}
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
volumes:
  - {name: tmp, emptyDir: {sizeLimit: 256Mi}}
  - {name: config, configMap: {name: {{ include "name" . }}}}
  {{- with .Values.secretName }}
  - {name: secrets, secret: {secretName: {{ quote . }}, defaultMode: 288}}  # 0440
  {{- end }}
  {{- with .Values.database.secretName }}
  - {name: database, secret: {secretName: {{ quote . }}, defaultMode: 288}}
  {{- end }}
  {{- range .Values.extraVolumes }}
  - {{ toJson . }}
  {{- end }}
{{- end }}

{{- define "container" -}}
image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
env:
  - {name: STREAM_RATING_APP_ID, value: {{ include "appId" . | quote }}}
  {{- if or .Values.broker (not (include "setting" (dict "config" .Values.config "name" "broker"))) }}
  - {name: STREAM_RATING_BROKER, value: {{ required "Set broker to HOST:PORT." .Values.broker | quote }}}
  {{- end }}
  - {name: PYTHONPATH, value: /config}
  {{- if .Values.database.secretName }}
  - {name: STREAM_RATING_DATABASE_FILE, value: {{ printf "/database/%s" .Values.database.key | quote }}}
  {{- end }}
  {{- range .Values.env }}
  - {{ toJson . }}
  {{- end }}
envFrom: {{ toJson .Values.envFrom }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
volumeMounts:
  - {name: tmp, mountPath: /tmp}
  - {name: config, mountPath: /config, readOnly: true}
  {{- if .Values.secretName }}
  - {name: secrets, mountPath: /secrets, readOnly: true}
  {{- end }}
  {{- if .Values.database.secretName }}
  - {name: database, mountPath: /database, readOnly: true}
  {{- end }}
  {{- range .Values.extraVolumeMounts }}
  - {{ toJson . }}
  {{- end }}
{{- end }}

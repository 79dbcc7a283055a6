{{- if include "makesToken" . }}
{{- $name := printf "%s-http-token" (include "name" .) }}
{{- $kept := dig "data" "token" "" (lookup "v1" "Secret" .Release.Namespace $name) -}}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  labels:
    {{- include "selector" . | nindent 4 }}
data:
  token: {{ $kept | default (randAlphaNum 40 | b64enc) | quote }}
{{- end }}

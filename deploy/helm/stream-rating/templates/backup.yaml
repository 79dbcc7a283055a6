{{- if .Values.backup.enabled }}
{{- $pod := include "pod" . | fromYaml }}
{{- $claim := dict "claimName" (required "Set backup.claimName to a PersistentVolumeClaim." .Values.backup.claimName) }}
{{- $_ := set $pod "volumes" (append $pod.volumes (dict "name" "backups" "persistentVolumeClaim" $claim)) }}
{{- $container := include "container" . | fromYaml }}
{{- $_ := set $container "volumeMounts" (append $container.volumeMounts (dict "name" "backups" "mountPath" "/backups")) }}
apiVersion: batch/v1
kind: CronJob
metadata:
  {{- include "metadata" . | nindent 2 }}
spec:
  schedule: {{ quote .Values.backup.schedule }}
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 2
      activeDeadlineSeconds: {{ int .Values.backup.deadlineSeconds }}  # or one that hangs would keep all later ones from running
      template:
        metadata:
          # Not the workers' labels, or the Service would send queries here.
          labels: {{ toJson (merge (dict "app.kubernetes.io/name" "stream-rating-backup" "app.kubernetes.io/instance" .Release.Name) .Values.podLabels) }}
          annotations: {{ toJson .Values.podAnnotations }}
        spec:
          restartPolicy: Never
          {{- toYaml $pod | nindent 10 }}
          containers:
            - name: backup
              command: [sh, -ec]
              args:  # Old backups go only once a new one is whole.
                - |
                  /opt/stream-rating/entrypoint.sh backup "/backups/$STREAM_RATING_APP_ID.`date -u +%Y%m%dT%H%M%SZ`.db" --config /config/settings.toml
                  find /backups -maxdepth 1 -name "$STREAM_RATING_APP_ID.????????T??????Z.db" -mtime +{{ int .Values.backup.keepDays }} -delete
                  find /backups -maxdepth 1 -name "$STREAM_RATING_APP_ID.????????T??????Z.db.partial*" -delete
              resources: {{ toJson .Values.backup.resources }}
              {{- toYaml $container | nindent 14 }}
{{- end }}

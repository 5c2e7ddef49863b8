{{- if .Values.admin.secret -}}
apiVersion: v1
kind: Service
metadata:
  name: {{ include "gateway.name" . }}-admin
  labels:
    {{- include "gateway.labels" . | nindent 4 }}
    app.kubernetes.io/component: admin
spec:
  selector: {{- include "gateway.selector" . | nindent 4 }}
  {{- /* Metrics matter most while the database is away, when no pod is ready. */}}
  publishNotReadyAddresses: true
  ports:
    - { name: admin, port: 8081, targetPort: admin }
{{- end }}
{{- if .Values.admin.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "gateway.name" . }}
  labels: {{- include "gateway.labels" . | fromYaml | merge (deepCopy .Values.admin.serviceMonitor.labels) | toYaml | nindent 4 }}
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      {{- include "gateway.selector" . | nindent 6 }}
      app.kubernetes.io/component: admin
  endpoints:
    - port: admin
      path: /metrics
      authorization:
        credentials: { name: {{ quote .Values.admin.secret }}, key: {{ quote .Values.admin.key }} }
{{- end }}

apiVersion: v1
kind: Service
metadata:
  name: {{ include "gateway.name" . }}
  labels: {{- include "gateway.labels" . | nindent 4 }}
spec:
  selector: {{- include "gateway.selector" . | nindent 4 }}
  {{- /* Both lead to the same port. A proxy picks its protocol by the Service's port. */}}
  ports:
    {{- if include "gateway.tls" . }}
    - { name: https, port: 8080, targetPort: main, appProtocol: https }
    - { name: grpc, port: 50051, targetPort: main, appProtocol: https }
    {{- else }}
    - { name: http, port: 8080, targetPort: main, appProtocol: http }
    - { name: grpc, port: 50051, targetPort: main, appProtocol: kubernetes.io/h2c }
    {{- end }}

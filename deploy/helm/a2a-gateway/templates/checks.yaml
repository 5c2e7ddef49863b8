{{- /* Values that would lose tasks, let anyone in, or never start. */ -}}
{{- $settings := include "gateway.settings" . | fromToml }}
{{- with $settings.Error }}
  {{- fail (printf "`settings` is not TOML: %s" .) }}
{{- end }}

{{- range list "listen" "store" "admin" }}
  {{- if hasKey $settings . }}
    {{- fail (printf "remove `%s` from `settings`: the chart sets it" .) }}
  {{- end }}
{{- end }}

{{- $auth := $settings.auth | default dict }}
{{- if not (or $auth.keys $auth.jwt $auth.introspection $auth.anonymous ($settings.tls).client_ca) }}
  {{- fail "`settings` must say who may call: add [[auth.keys]] or [[auth.jwt]], or let anyone in with `auth.anonymous = true`" }}
{{- end }}

{{- if and (gt (int .Values.replicas) 1) (not .Values.postgres.secret) }}
  {{- fail "several replicas need `postgres.secret`: without it, each would have tasks of its own" }}
{{- end }}

{{- if and .Values.admin.serviceMonitor.enabled (not .Values.admin.secret) }}
  {{- fail "`admin.serviceMonitor` needs `admin.secret`: without a token, the admin port stays on loopback" }}
{{- end }}

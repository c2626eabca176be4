{{/*
Takes the target of a Git rule. Gives a regular expression for the URLs under it, with any user, the host
in any letter case, and with or without the default port and ".git". The engine's mirror/git.go has the same rules.
*/}}
{{- define "kagenti-webhook.gitTargetPattern" -}}
{{- $parts := `(?s)^([a-z]+)://(?:[^/?#]*@)?([^/@]*?)(?::([0-9]+))?(/.*)?$` }}
{{- $scheme := regexReplaceAll $parts . "${1}" }}
{{- $host := regexReplaceAll $parts . "${2}" }}
{{- $defaultPort := get (dict "http" "80" "https" "443" "ssh" "22") $scheme }}
{{- $port := regexReplaceAll $parts . "${3}" | default $defaultPort }}
{{- $path := regexReplaceAll $parts . "${4}" -}}
^{{ $scheme }}://([^/?#]*@)?(?i:{{ regexQuoteMeta $host }})(:{{ $port }}){{ if eq $port $defaultPort }}?{{ end }}
{{- with $path }}{{ trimSuffix ".git" . | regexQuoteMeta }}([.]git)?{{ end }}(/|$)
{{- end }}

{apiVersion: v1, kind: ConfigMap, metadata: {name: top}, data: {level: "${level:=warn}"}}

{resources: [map.yaml], nameSuffix: -here}

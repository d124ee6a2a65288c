# One notification for each trouble in a zone. ../prometheus/alertmanager.yml adds a rota and escalation.
route:
  receiver: control-room
  # Without `replica` or `id`, so that what both of a pair report comes as one.
  group_by: [alertname, instance, raised, source]
  group_wait: 30s
  group_interval: 5m
  repeat_interval: 12h

receivers:
  - name: control-room
    webhook_configs:
      - {url: "http://127.0.0.1:9099/", send_resolved: true}

# One notification for each trouble in a zone. Put your own receiver in place of the webhook.
route:
  receiver: control-room
  # Without `replica`, so that what both of a pair report, such as a source that is down, comes as one.
  group_by: [alertname, instance, kind, source]
  group_wait: 30s
  group_interval: 5m
  repeat_interval: 12h

receivers:
  - name: control-room
    webhook_configs:
      - {url: "http://127.0.0.1:9099/", send_resolved: true}

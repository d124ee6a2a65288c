# One notice an event. Put your own addresses in, and check the file with `amtool check-config`.
global:
  smtp_smarthost: mail.example.org:587
  smtp_from: mainswatch@example.org

route:
  receiver: control-room
  group_by: [alertname, instance, source, channel]  # the monitor's own health
  group_wait: 30s
  group_interval: 5m
  repeat_interval: 12h
  routes:
    - matchers: [id != ""]
      # An event keeps its `raised` when its kind or severity is revised, and both of a redundant pair give the
      # same one, though their ids may differ.
      group_by: [instance, raised]
      repeat_interval: 4d  # a reminder of what is still open and not shelved
      routes:
        - {matchers: [severity = info], receiver: nobody}
        # Outside office hours, what cannot wait also goes to whoever is on call, every hour until it is shelved.
        - matchers: [severity = critical]
          receiver: on-call
          mute_time_intervals: [office-hours]
          repeat_interval: 1h
          continue: true
        - receiver: control-room
    - {matchers: [severity = critical], receiver: on-call, mute_time_intervals: [office-hours], continue: true}
    - receiver: control-room

time_intervals:
  - name: office-hours
    time_intervals:
      - weekdays: ["monday:friday"]
        times: [{start_time: "08:00", end_time: "17:00"}]
        location: Europe/London

receivers:
  - name: nobody
  - name: control-room
    email_configs:
      - to: control@example.org
        send_resolved: true
        headers:
          Subject: >-
            {{ with .Alerts.Firing }}{{ (index . 0).Annotations.summary }}
            {{- else }}Resolved. {{ (index .Alerts 0).Annotations.summary }}{{ end }}
        html: ""
        text: |-
          {{ range .Alerts }}{{ .Status }}: {{ .Annotations.description }}
          {{ end }}
  - name: on-call  # a paging service, which knows the rota and whom to try next
    webhook_configs:
      - {url: "http://127.0.0.1:9099/", send_resolved: true}

# Alerts for mainswatch. Each runbook_url points into runbooks.md: put your own address for that file in front.
groups:
  - name: mainswatch-events
    rules:
      # The open events that are not shelved. While no replica of a site has results, as in a restart, the last
      # known ones stand for up to an hour, so that they do not read as resolved and then as new.
      - record: mainswatch:event
        expr: >-
          max without (state) (mainswatch_event_info{state!="shelved"})
          or (
            mainswatch:event
            unless on (job, instance) mainswatch_analysis_up == 1
            and on (job, instance) max_over_time(mainswatch_analysis_up[1h]) == 1
          )

      # One alert an event, with its severity. What is revised stays out of the labels, or each revision would be
      # a new alert.
      - alert: MainswatchLeak
        expr: >-
          max without (replica, size, place, title, link) (
            mainswatch:event{kind="leak"}
          )
        annotations:
          summary: &summary >-
            {{ with printf "mainswatch:event{instance=%q, id=%q}" $labels.instance $labels.id | query | first }}
            {{- $labels.instance }}: {{ .Labels.title }}{{ end }}
          description: &description >-
            {{ with printf "mainswatch:event{instance=%q, id=%q}" $labels.instance $labels.id | query | first }}
            {{- .Labels.title }}, raised at {{ .Labels.raised }} (UTC) as {{ .Labels.severity }}. {{ .Labels.link }}{{ end }}
          link: &link >-
            {{ with printf "mainswatch:event{instance=%q, id=%q}" $labels.instance $labels.id | query | first }}
            {{- .Labels.link }}{{ end }}
          runbook_url: runbooks.md#mainswatchleak

      - alert: MainswatchMeterFault
        expr: >-
          max without (replica, size, place, title, link) (
            mainswatch:event{kind=~"bias|drift|scale|reversed|swapped|frozen|out_of_range"}
          )
        annotations:
          summary: *summary
          description: *description
          link: *link
          runbook_url: runbooks.md#mainswatchmeterfault

      - alert: MainswatchInconsistent
        expr: >-
          max without (replica, size, place, title, link) (
            mainswatch:event{kind="inconsistent"}
          )
        annotations:
          summary: *summary
          description: *description
          link: *link
          runbook_url: runbooks.md#mainswatchinconsistent

      - alert: MainswatchNoData
        expr: >-
          max without (replica, size, place, title, link) (
            mainswatch:event{kind="no_data"}
          )
        for: 15m
        annotations:
          summary: *summary
          description: *description
          link: *link
          runbook_url: runbooks.md#mainswatchnodata

      - alert: MainswatchModelProblem
        expr: >-
          max without (replica, size, place, title, link) (
            mainswatch:event{kind=~"unobservable|model_mismatch"}
          )
        for: 30m
        annotations:
          summary: *summary
          description: *description
          link: *link
          runbook_url: runbooks.md#mainswatchmodelproblem

      - alert: MainswatchOperation
        expr: >-
          max without (replica, size, place, title, link) (
            mainswatch:event{kind!~"leak|bias|drift|scale|reversed|swapped|frozen|out_of_range|inconsistent|no_data|unobservable|model_mismatch"}
          )
        annotations:
          summary: *summary
          description: *description
          link: *link
          runbook_url: runbooks.md#mainswatchoperation

  - name: mainswatch-health
    rules:
      - alert: MainswatchDown
        expr: up{job="mainswatch"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: mainswatch for {{ $labels.instance }}{{ with $labels.replica }} ({{ . }}){{ end }} does not answer.
          description: Unless a replica is up, nothing is known of this site, and its event alerts show the last known state for an hour.
          runbook_url: runbooks.md#mainswatchdown

      - alert: MainswatchAbsent
        expr: absent(up{job="mainswatch"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Prometheus scrapes no mainswatch.
          description: There is no target in the job "mainswatch", so a stopped monitor would go unnoticed.
          runbook_url: runbooks.md#mainswatchabsent

      - alert: MainswatchAnalysisStalled
        expr: mainswatch_analysis_up == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The analysis of {{ $labels.instance }} has stopped.
          description: No fault or leak is being looked for. /healthz gives the cause.
          runbook_url: runbooks.md#mainswatchanalysisstalled

      - alert: MainswatchAnalysisFailing
        expr: >-
          increase(mainswatch_analysis_failures_total[1h]) > 2
          or increase(mainswatch_analysis_remedies_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: The analysis of {{ $labels.instance }} keeps failing.
          description: It restarts itself, and may have given up readings or its baseline to do so.
          runbook_url: runbooks.md#mainswatchanalysisfailing

      - alert: MainswatchAnalysisBehind
        expr: rate(mainswatch_analysis_busy_seconds_total[15m]) > 0.9
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The analysis of {{ $labels.instance }} can barely keep up.
          description: It is busy {{ $value | humanizePercentage }} of the time, so events may come late.
          runbook_url: runbooks.md#mainswatchanalysisbehind

      - alert: MainswatchNetworkEstimateDown
        expr: mainswatch_network_estimate_up == 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: There is no network estimate for {{ $labels.instance }}.
          description: Unmetered pressures are unknown, and leaks cannot be placed. /api/state gives the cause.
          runbook_url: runbooks.md#mainswatchnetworkestimatedown

      - alert: MainswatchSourceDown
        expr: mainswatch_source_up == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The source {{ $labels.source }} of {{ $labels.instance }} is down.
          description: Its meters are not being watched. The status page gives the cause.
          runbook_url: runbooks.md#mainswatchsourcedown

      - alert: MainswatchAddressesRefused
        expr: mainswatch_source_refused_addresses > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The source {{ $labels.source }} of {{ $labels.instance }} refuses some addresses.
          description: 'Refused: {{ $value }}. The status page names them.'
          runbook_url: runbooks.md#mainswatchaddressesrefused

      - alert: MainswatchReadingsDropped
        expr: increase(mainswatch_readings_rejected_total{reason=~"overflow|overload|too_large|undated"}[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: Readings from {{ $labels.source }} of {{ $labels.instance }} were dropped ({{ $labels.reason }}).
          description: The plant sent them in the last 15 minutes, but they never reached the analysis.
          runbook_url: runbooks.md#mainswatchreadingsdropped

      - alert: MainswatchReadingsUnusable
        expr: increase(mainswatch_readings_rejected_total{reason=~"malformed|bad_timestamp|wild_stamp|no_birth|late"}[30m]) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Readings from {{ $labels.source }} of {{ $labels.instance }} cannot be used ({{ $labels.reason }}).
          description: They have kept coming for an hour. A format or a clock has probably changed.
          runbook_url: runbooks.md#mainswatchreadingsunusable

      - alert: MainswatchStoreFailing
        expr: mainswatch_journal_up == 0 or mainswatch_checkpoint_up == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The state of {{ $labels.instance }} cannot be written.
          description: Monitoring goes on, but a restart would lose readings and events.
          runbook_url: runbooks.md#mainswatchstorefailing

      - alert: MainswatchStoreDamaged
        expr: mainswatch_store_damaged_files > 0
        labels: {severity: warning}
        annotations:
          summary: A damaged file of {{ $labels.instance }} was set aside.
          description: 'Damaged files in the state folder: {{ $value }}. The disk may be failing.'
          runbook_url: runbooks.md#mainswatchstoredamaged

      - alert: MainswatchStoreLost
        expr: increase(mainswatch_journal_lost_entries_total[6h]) > 0
        labels: {severity: warning}
        annotations:
          summary: The journal of {{ $labels.instance }} has lost readings or actions.
          description: They could not be written, or their file was damaged or deleted.
          runbook_url: runbooks.md#mainswatchstorelost

      - alert: MainswatchDiskLow
        expr: >-
          mainswatch_store_disk_free_bytes < 1e9
          and mainswatch_store_disk_free_bytes / mainswatch_store_disk_size_bytes < 0.2
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The disk of {{ $labels.instance }} is nearly full.
          description: '{{ $value | humanize }}B is free.'
          runbook_url: runbooks.md#mainswatchdisklow

      - alert: MainswatchCertificateExpiring
        expr: (mainswatch_certificate_expiry_timestamp_seconds - time()) / 86400 < 30
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.role }} certificate for {{ $labels.source }} of {{ $labels.instance }} needs renewing.
          description: 'Days left: {{ $value | printf "%.0f" }}.'
          runbook_url: runbooks.md#mainswatchcertificateexpiring

      - alert: MainswatchAlertsUndelivered
        expr: mainswatch_alerts_broker_up == 0 or increase(mainswatch_alerts_dropped_total[15m]) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The MQTT alerts of {{ $labels.instance }} are not getting out.
          description: Subscribers do not hear of events. The newest 10,000 alerts are kept for them.
          runbook_url: runbooks.md#mainswatchalertsundelivered

      - alert: MainswatchNoticesUndelivered
        expr: mainswatch_notices_failing == 1 or increase(mainswatch_notices_dropped_total[15m]) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The notices of {{ $labels.instance }} by channel {{ $labels.channel }} are not getting out.
          description: Its recipients do not hear of events. The status page gives the cause.
          runbook_url: runbooks.md#mainswatchnoticesundelivered

      - alert: MainswatchReloadFailed
        expr: mainswatch_config_last_reload_successful == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The new config of {{ $labels.instance }} was refused.
          description: The old one is still running, but a restart would fail.
          runbook_url: runbooks.md#mainswatchreloadfailed

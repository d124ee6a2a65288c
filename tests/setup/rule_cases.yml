# For `promtool test rules`. A value a minute. Each alert is quiet at one time, and alone in firing at the next.
rule_files: [../../config/prometheus/rules.yml]
evaluation_interval: 1m

tests:
  - interval: 1m
    input_series: []
    promql_expr_test:
      - {expr: &firing 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 4m}
      - {expr: *firing, eval_time: 5m, exp_samples: [{labels: '{alertname="MainswatchAbsent"}', value: 1}]}

  - interval: 1m
    input_series:
      - &scraped {series: 'up{job="mainswatch"}', values: 1x180}
      - &analysing {series: mainswatch_analysis_up, values: 1x180}
      - {series: 'mainswatch_event_info{id="1", kind="leak"}', values: _x11 1x10}
    promql_expr_test:
      - {expr: *firing, eval_time: 10m}
      - {expr: *firing, eval_time: 11m, exp_samples: [{labels: '{alertname="MainswatchLeak"}', value: 1}]}

  - interval: 1m
    input_series:
      - *scraped
      - *analysing
      - {series: 'mainswatch_event_info{id="1", kind="bias"}', values: _x11 1x10}
    promql_expr_test:
      - {expr: *firing, eval_time: 10m}
      - {expr: *firing, eval_time: 11m, exp_samples: [{labels: '{alertname="MainswatchMeterFault"}', value: 1}]}

  - interval: 1m
    input_series:
      - *scraped
      - *analysing
      - {series: 'mainswatch_event_info{id="1", kind="inconsistent"}', values: _x11 1x10}
    promql_expr_test:
      - {expr: *firing, eval_time: 10m}
      - {expr: *firing, eval_time: 11m, exp_samples: [{labels: '{alertname="MainswatchInconsistent"}', value: 1}]}

  - interval: 1m
    input_series:
      - *scraped
      - *analysing
      - {series: 'mainswatch_event_info{id="1", kind="no_data"}', values: 1x10 stale 1x20}
    promql_expr_test:
      - {expr: *firing, eval_time: 26m}
      - {expr: *firing, eval_time: 27m, exp_samples: [{labels: '{alertname="MainswatchNoData"}', value: 1}]}

  - interval: 1m
    input_series:
      - *scraped
      - *analysing
      - {series: 'mainswatch_event_info{id="1", kind="model_mismatch"}', values: 1x40}
    promql_expr_test:
      - {expr: *firing, eval_time: 29m}
      - {expr: *firing, eval_time: 30m, exp_samples: [{labels: '{alertname="MainswatchModelProblem"}', value: 1}]}

  - interval: 1m
    input_series:
      - {series: 'up{job="mainswatch"}', values: 1 0 1 0x5}
    promql_expr_test:
      - {expr: *firing, eval_time: 4m}
      - {expr: *firing, eval_time: 5m, exp_samples: [{labels: '{alertname="MainswatchDown"}', value: 1}]}

  - interval: 1m
    input_series:
      - *scraped
      - {series: 'mainswatch_analysis_up', values: 0 0 1 0x10}
    promql_expr_test:
      - {expr: *firing, eval_time: 7m}
      - {expr: *firing, eval_time: 8m, exp_samples: [{labels: '{alertname="MainswatchAnalysisStalled"}', value: 1}]}

  - interval: 1m
    input_series:
      - *scraped
      - {series: 'mainswatch_analysis_failures_total', values: 0x60 1x10 2 3 4x5}
    promql_expr_test:
      - {expr: *firing, eval_time: 70m}
      - {expr: *firing, eval_time: 74m, exp_samples: [{labels: '{alertname="MainswatchAnalysisFailing"}', value: 1}]}

  - interval: 1m
    input_series:
      - *scraped
      - {series: 'mainswatch_analysis_remedies_total', values: 0x10 1x5}
    promql_expr_test:
      - {expr: *firing, eval_time: 10m}
      - {expr: *firing, eval_time: 11m, exp_samples: [{labels: '{alertname="MainswatchAnalysisFailing"}', value: 1}]}

  - interval: 1m
    input_series:
      - *scraped
      - {series: 'mainswatch_analysis_busy_seconds_total', values: 0+48x60 2938+58x60}
    promql_expr_test:
      - {expr: *firing, eval_time: 90m}
      - {expr: *firing, eval_time: 110m, exp_samples: [{labels: '{alertname="MainswatchAnalysisBehind"}', value: 1}]}

  - interval: 1m
    input_series:
      - *scraped
      - {series: 'mainswatch_network_estimate_up', values: 0x70}
    promql_expr_test:
      - {expr: *firing, eval_time: 59m}
      - {expr: *firing, eval_time: 60m, exp_samples: [{labels: '{alertname="MainswatchNetworkEstimateDown"}', value: 1}]}

  - interval: 1m
    input_series:
      - *scraped
      - {series: 'mainswatch_source_up{source="plant"}', values: 0 0 1 0x10}
    promql_expr_test:
      - {expr: *firing, eval_time: 7m}
      - {expr: *firing, eval_time: 8m, exp_samples: [{labels: '{alertname="MainswatchSourceDown"}', value: 1}]}

  - interval: 1m
    input_series:
      - *scraped
      - {series: 'mainswatch_source_refused_addresses{source="plant"}', values: 2x20}
    promql_expr_test:
      - {expr: *firing, eval_time: 14m}
      - {expr: *firing, eval_time: 15m, exp_samples: [{labels: '{alertname="MainswatchAddressesRefused"}', value: 1}]}

  - interval: 1m
    input_series:
      - *scraped
      - {series: 'mainswatch_readings_rejected_total{reason="overflow"}', values: 4x10 5x5}
      - {series: 'mainswatch_readings_rejected_total{reason="duplicate"}', values: 0+9x20}
    promql_expr_test:
      - {expr: *firing, eval_time: 10m}
      - {expr: *firing, eval_time: 11m, exp_samples: [{labels: '{alertname="MainswatchReadingsDropped"}', value: 1}]}

  - interval: 1m
    input_series:
      - *scraped
      - {series: 'mainswatch_readings_rejected_total{reason="malformed"}', values: 0 1x89 2+1x70}
    promql_expr_test:
      - {expr: *firing, eval_time: 2h}
      - {expr: *firing, eval_time: 155m, exp_samples: [{labels: '{alertname="MainswatchReadingsUnusable"}', value: 1}]}

  - interval: 1m
    input_series:
      - *scraped
      - {series: 'mainswatch_journal_up', values: 1 0x10}
    promql_expr_test:
      - {expr: *firing, eval_time: 5m}
      - {expr: *firing, eval_time: 6m, exp_samples: [{labels: '{alertname="MainswatchStoreFailing"}', value: 1}]}

  - interval: 1m
    input_series:
      - *scraped
      - {series: 'mainswatch_checkpoint_up', values: 1 0x10}
    promql_expr_test:
      - {expr: *firing, eval_time: 5m}
      - {expr: *firing, eval_time: 6m, exp_samples: [{labels: '{alertname="MainswatchStoreFailing"}', value: 1}]}

  - interval: 1m
    input_series:
      - *scraped
      - {series: 'mainswatch_store_damaged_files', values: 0x10 1x5}
    promql_expr_test:
      - {expr: *firing, eval_time: 10m}
      - {expr: *firing, eval_time: 11m, exp_samples: [{labels: '{alertname="MainswatchStoreDamaged"}', value: 1}]}

  - interval: 1m
    input_series:
      - *scraped
      - {series: 'mainswatch_journal_lost_entries_total', values: 4x7 _x3 9x5}
    promql_expr_test:
      - {expr: *firing, eval_time: 10m}
      - {expr: *firing, eval_time: 11m, exp_samples: [{labels: '{alertname="MainswatchStoreLost"}', value: 1}]}

  - interval: 1m
    input_series:
      - *scraped
      - {series: 'mainswatch_store_disk_free_bytes', values: 900000000x20 500000000x20}
      - {series: 'mainswatch_store_disk_size_bytes', values: 4000000000x41}
    promql_expr_test:
      - {expr: *firing, eval_time: 35m}
      - {expr: *firing, eval_time: 36m, exp_samples: [{labels: '{alertname="MainswatchDiskLow"}', value: 1}]}

  - interval: 1m
    input_series:
      - *scraped
      - {series: 'mainswatch_certificate_expiry_timestamp_seconds{role="server"}', values: 2592600x20}
    promql_expr_test:
      - {expr: *firing, eval_time: 10m}
      - {expr: *firing, eval_time: 11m, exp_samples: [{labels: '{alertname="MainswatchCertificateExpiring"}', value: 1}]}

  - interval: 1m
    input_series:
      - *scraped
      - {series: 'mainswatch_alerts_broker_up', values: 1 0x10}
    promql_expr_test:
      - {expr: *firing, eval_time: 5m}
      - {expr: *firing, eval_time: 6m, exp_samples: [{labels: '{alertname="MainswatchAlertsUndelivered"}', value: 1}]}

  - interval: 1m
    input_series:
      - *scraped
      - {series: 'mainswatch_alerts_dropped_total', values: 0 3x10}
    promql_expr_test:
      - {expr: *firing, eval_time: 5m}
      - {expr: *firing, eval_time: 6m, exp_samples: [{labels: '{alertname="MainswatchAlertsUndelivered"}', value: 1}]}

  - interval: 1m
    input_series:
      - *scraped
      - {series: 'mainswatch_config_last_reload_successful', values: 1 0x10}
    promql_expr_test:
      - {expr: *firing, eval_time: 5m}
      - {expr: *firing, eval_time: 6m, exp_samples: [{labels: '{alertname="MainswatchReloadFailed"}', value: 1}]}

  - interval: 1m
    input_series:
      - *scraped
      - {series: 'mainswatch_notices_failing{channel="1"}', values: 0 1x10}
    promql_expr_test:
      - {expr: *firing, eval_time: 5m}
      - {expr: *firing, eval_time: 6m, exp_samples: [{labels: '{alertname="MainswatchNoticesUndelivered"}', value: 1}]}

  - interval: 1m
    input_series:
      - *scraped
      - {series: 'mainswatch_event_info{id="1", kind="valve"}', values: _x11 1x10}
    promql_expr_test:
      - {expr: *firing, eval_time: 10m}
      - {expr: *firing, eval_time: 11m, exp_samples: [{labels: '{alertname="MainswatchOperation"}', value: 1}]}

  # A leak keeps its one alert through a revision and while the analysis is away, and resolves once that reports none.
  - interval: 1m
    input_series:
      - {series: 'mainswatch_analysis_up{instance="north"}', values: 1x3 stale _x10 0x6 1x5}
      - series: 'mainswatch_event_info{instance="north", id="1", kind="leak", severity="critical", raised="T", title="Leak of 3 L/s", link="L"}'
        values: 1 1 stale
      - series: 'mainswatch_event_info{instance="north", id="1", kind="leak", severity="critical", raised="T", title="Leak of 9 L/s", link="L"}'
        values: _ _ 1 1 stale
    alert_rule_test:
      - alertname: MainswatchLeak
        eval_time: 21m
        exp_alerts:
          - exp_labels: {instance: north, id: "1", kind: leak, severity: critical, raised: T}
            exp_annotations:
              summary: "north: Leak of 9 L/s"
              description: Leak of 9 L/s, raised at T (UTC) as critical. L
              link: L
              runbook_url: runbooks.md#mainswatchleak
      - {alertname: MainswatchLeak, eval_time: 22m}
    promql_expr_test:
      - {expr: 'sum(count_over_time(ALERTS{alertname="MainswatchLeak"}[1h]))', eval_time: 30m, exp_samples: [{value: 22}]}

  # The last known events of a site that has gone stand for an hour.
  - interval: 1m
    input_series:
      - *scraped
      - {series: mainswatch_analysis_up, values: 1 stale}
      - {series: 'mainswatch_event_info{id="1", kind="leak"}', values: 1 stale}
    promql_expr_test:
      - {expr: *firing, eval_time: 59m, exp_samples: [{labels: '{alertname="MainswatchLeak"}', value: 1}]}
      - {expr: *firing, eval_time: 62m}

  # Acknowledging an event keeps its alert, and shelving it ends that.
  - interval: 1m
    input_series:
      - *scraped
      - *analysing
      - {series: 'mainswatch_event_info{id="1", state="open", kind="bias"}', values: 1x4 stale}
      - {series: 'mainswatch_event_info{id="1", state="acknowledged", kind="bias"}', values: _x5 1x4 stale}
      - {series: 'mainswatch_event_info{id="1", state="shelved", kind="bias"}', values: _x10 1x20}
    promql_expr_test:
      - {expr: *firing, eval_time: 9m, exp_samples: [{labels: '{alertname="MainswatchMeterFault"}', value: 1}]}
      - {expr: *firing, eval_time: 10m}

  # A pair gives one alert. It outlasts one replica, ends when the other says so, and stays ended when that goes too.
  - interval: 1m
    input_series:
      - *scraped
      - {series: 'mainswatch_analysis_up{replica="a"}', values: 1x4 stale}
      - {series: 'mainswatch_analysis_up{replica="b"}', values: 1x14 stale}
      - {series: 'mainswatch_event_info{id="1", replica="a", link="a", kind="leak"}', values: 1x4 stale}
      - {series: 'mainswatch_event_info{id="1", replica="b", link="b", kind="leak"}', values: 1x9 stale}
    promql_expr_test:
      - {expr: *firing, eval_time: 3m, exp_samples: [{labels: '{alertname="MainswatchLeak"}', value: 1}]}
      - {expr: *firing, eval_time: 9m, exp_samples: [{labels: '{alertname="MainswatchLeak"}', value: 1}]}
      - {expr: *firing, eval_time: 10m}
      - {expr: *firing, eval_time: 20m}

# An example site. Paths are relative to this file. Try it with: mainswatch check mainswatch.yaml
site: north
timezone: Europe/London     # for daily patterns; UTC by default
state_dir: state            # what must survive a restart

http:
  listen: "127.0.0.1:9810"  # /metrics, /healthz and the status page

analysis:
  step: 1m                  # one row of the matrix
  learn: 14d                # history needed before learned-model events are raised
  # window: 28d             # history that the baseline rolls over; twice `learn` by default
  # every: 1m               # how often the analyzer runs; one step by default
  # lateness: 2m            # how long a row waits for stragglers; two steps by default
  # clock: wall             # or `data`, to follow the readings' stamps in play-back

meters: meters.csv

# network:                  # an EPANET model, if you have one
#   inp: north.inp
#   nodes: [J14, J230]      # those that get gauges of their own
#   priors: {meter_elevation: 0.5}  # in m; whatever is left out is learned from the site

sources:
  - name: plant
    opcua:
      url: "opc.tcp://127.0.0.1:4840"
      security: none        # neither signed nor encrypted
  - name: loggers
    mqtt:
      url: "mqtt://127.0.0.1:1883"
      topics: ["scada/#"]

alerts:
  mqtt:
    url: "mqtt://127.0.0.1:1883"
    # topic: mainswatch/north

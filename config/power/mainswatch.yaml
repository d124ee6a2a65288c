# A DC power flow on five buses. The states are voltage angles in radians, against the bus `north`.
# readings.csv is simulated: two hours, with P_ES reading 15 MW high from 09:00. Try:
#   mainswatch replay readings.csv --config mainswatch.yaml --states --out results
site: grid
analysis: {step: 5m}
meters: meters.csv
network:
  linear: {matrix: matrix.csv}
sources:
  - name: rtu
    mqtt: {url: "mqtt://127.0.0.1:1883", topics: ["grid/#"]}

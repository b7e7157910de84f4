# From an HTTP API into PostgreSQL. It needs two Connections:
#   weather_api  an API in Open-Meteo's format, such as https://api.open-meteo.com
#   warehouse    postgres://USER:PASSWORD@HOST/DATABASE
apiVersion: kubedag.dev/v1alpha1
kind: Dag
metadata:
  name: weather
spec:
  description: Load a day's hourly temperatures, and report on them.
  schedule: "@daily"
  paused: true # until its Connections exist. Then: kubedag unpause weather
  startDaysAgo: 3 # it catches up on three days; for older days, apply a Backfill
  catchup: true
  maxActiveRuns: 1
  params: {city: Berlin, latitude: 52.52, longitude: 13.41}
  defaults: {retries: 2, retryDelay: 5s, retryBackoff: true, timeout: 5m}
  tasks:
    - id: extract
      connections: [weather_api]
      python:
        source: |
          import json
          from urllib.parse import urlencode
          from urllib.request import urlopen

          def main(conn, params, ds):
              place = {"latitude": params["latitude"], "longitude": params["longitude"]}
              query = urlencode({**place, "hourly": "temperature_2m", "start_date": ds, "end_date": ds})
              with urlopen(f"{conn.weather_api.get_uri()}/v1/forecast?{query}") as response:
                  hourly = json.load(response)["hourly"]
              return list(zip(hourly["time"], hourly["temperature_2m"]))
    - id: load
      upstream: [extract]
      connections: [warehouse]
      python:
        source: |
          import psycopg

          TABLE = "CREATE TABLE IF NOT EXISTS weather (city text, hour timestamp, celsius float, PRIMARY KEY (city, hour))"
          # An upsert, so that a day can be run again.
          UPSERT = """INSERT INTO weather VALUES (%s, %s, %s)
                      ON CONFLICT (city, hour) DO UPDATE SET celsius = excluded.celsius"""

          def main(ti, conn, params):
              rows = [(params["city"], hour, celsius) for hour, celsius in ti.xcom_pull(task_ids="extract")]
              with psycopg.connect(conn.warehouse.get_uri()) as database:
                  database.execute(TABLE)
                  database.cursor().executemany(UPSERT, rows)
              return len(rows)
    - id: report
      upstream: [load]
      connections: [warehouse]
      python:
        source: |
          import psycopg

          RANGE = "SELECT min(celsius), max(celsius) FROM weather WHERE city = %s AND hour::date = %s"

          def main(conn, params, ds):
              with psycopg.connect(conn.warehouse.get_uri()) as database:
                  low, high = database.execute(RANGE, (params["city"], ds)).fetchone()
              return f"{params['city']} on {ds}: {low} to {high} °C"

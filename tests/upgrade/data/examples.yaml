# Files are too large for XComs. They go through the workspace, a volume that the tasks of one run share.
apiVersion: kubedag.dev/v1alpha1
kind: Dag
metadata:
  name: daily-sales
spec:
  description: Total up yesterday's sales by product.
  schedule: "0 1 * * *"
  workspace: {size: 1Gi}
  defaults: {retries: 1, retryDelay: 1m}
  tasks:
    - id: export
      bash: |
        cat > "$KUBEDAG_WORKSPACE/sales.csv" <<END
        day,product,quantity,price
        {{ ds }},tea,3,4.50
        {{ ds }},coffee,2,6.00
        {{ ds }},tea,1,4.50
        END
    - id: total
      upstream: [export]
      python:
        source: |
          import csv, os
          from collections import Counter
          from decimal import Decimal
          from pathlib import Path

          def main():
              workspace = Path(os.environ["KUBEDAG_WORKSPACE"])
              totals = Counter()
              with open(workspace / "sales.csv", newline="") as sales:
                  for sale in csv.DictReader(sales):
                      totals[sale["product"]] += int(sale["quantity"]) * Decimal(sale["price"])
              (workspace / "totals.txt").write_text("".join(f"{name} {total}\n" for name, total in totals.most_common()))
              return totals
    - id: report
      upstream: [total]
      bash: echo "best seller on {{ ds }} was $(head -n 1 "$KUBEDAG_WORKSPACE/totals.txt")"
---
# A branch picks one of two paths, and a join follows either. For the other path: --conf '{"tolerance": 0}'
apiVersion: kubedag.dev/v1alpha1
kind: Dag
metadata:
  name: data-quality
spec:
  description: Publish a batch, or set it aside if too many of its rows are bad.
  params: {tolerance: 0.25}
  tasks:
    - id: extract
      python:
        source: |
          def main():
              return [{"id": id, "amount": amount} for id, amount in enumerate([120, 80, None, 250, 40])]
    - id: check
      upstream: [extract]
      branch: true
      python:
        source: |
          def main(ti, params):
              rows = ti.xcom_pull(task_ids="extract")
              bad = [row["id"] for row in rows if row["amount"] is None]
              ti.xcom_push(key="bad", value=bad)
              return "publish" if len(bad) <= params["tolerance"] * len(rows) else "quarantine"
    - id: publish
      upstream: [check]
      bash: echo "published {{ ti.xcom_pull(task_ids='extract') | rejectattr('amount', 'none') | list | length }} rows"
    - id: quarantine
      upstream: [check]
      bash: echo "set aside, because of rows {{ ti.xcom_pull(task_ids='check', key='bad') | join(', ') }}"
    - id: join
      upstream: [publish, quarantine]
      triggerRule: none_failed_min_one_success # one of the two is always skipped
      empty: {}
---
# Extract, transform and load. What a task returns or prints last is its XCom, for the tasks after it.
apiVersion: kubedag.dev/v1alpha1
kind: Dag
metadata:
  name: etl
spec:
  description: Sum up some orders.
  tasks:
    - id: extract
      python:
        source: |
          def main():
              return [{"id": 1, "amount": 120}, {"id": 2, "amount": 80}, {"id": 3, "amount": 250}]
    - id: transform
      upstream: [extract]
      python:
        source: |
          def main(ti):
              orders = ti.xcom_pull(task_ids="extract")
              return {"orders": len(orders), "total": sum(order["amount"] for order in orders)}
    - id: load
      upstream: [transform]
      bash: |
        {% set summary = ti.xcom_pull(task_ids="transform") %}
        echo "loaded {{ summary.orders }} orders worth {{ summary.total }}"
---
# Three scripts side by side. The empty tasks around them get no pod.
apiVersion: kubedag.dev/v1alpha1
kind: Dag
metadata:
  name: fan-out
spec:
  description: Export three tables at once.
  tasks:
    - id: start
      empty: {}
    - id: customers
      upstream: [start]
      bash: echo "exported the customers of {{ ds }}"
    - id: orders
      upstream: [start]
      bash: echo "exported the orders of {{ ds }}"
    - id: products
      upstream: [start]
      bash: echo "exported the products of {{ ds }}"
    - id: end
      upstream: [customers, orders, products]
      empty: {}
---
# A sensor looks for a file until it is there. Neither it nor the timed wait holds a pod in between.
apiVersion: kubedag.dev/v1alpha1
kind: Dag
metadata:
  name: file-sensor
spec:
  description: Wait for a delivery, then count its lines.
  workspace: {}
  tasks:
    # These two stand in for a supplier who is a little late.
    - id: delay
      wait: {for: 2s}
    - id: deliver
      upstream: [delay]
      bash: |
        cd "$KUBEDAG_WORKSPACE"
        seq 3 > orders.part && mv orders.part orders.csv

    - id: arrived
      sensor: {interval: 1s, timeout: 10m}
      bash: test -f "$KUBEDAG_WORKSPACE/orders.csv"
    - id: count
      upstream: [arrived]
      bash: grep -c . "$KUBEDAG_WORKSPACE/orders.csv"
---
# One task for each item of a list that is known only at run time. Their results arrive as a list, in order.
apiVersion: kubedag.dev/v1alpha1
kind: Dag
metadata:
  name: for-each
spec:
  description: Count the words of some texts, side by side.
  maxActiveTasks: 8
  tasks:
    - id: texts
      python:
        source: |
          def main():
              return ["to be or not to be", "that is the question", "exit"]
    - id: count
      upstream: [texts]
      forEach: {task: texts}
      python:
        source: |
          def main(item):
              return len(item.split())
    - id: total
      upstream: [count]
      bash: echo "{{ ti.xcom_pull(task_ids='count') | sum }} words"
---
# Two tasks, one after the other. Try: kubedag run dags/hello.yaml --conf '{"name": "Ada"}'
apiVersion: kubedag.dev/v1alpha1
kind: Dag
metadata:
  name: hello
spec:
  description: Say hello, then goodbye.
  params: {name: world}
  tasks:
    - id: hello
      bash: echo "Hello, {{ params.name }}!"
    - id: goodbye
      upstream: [hello]
      python:
        source: |
          def main(params):
              return f"Goodbye, {params['name']}!"
---
# A monitor task looks back at the run, and a hook sends an email if it has failed. To see both:
#   AIRFLOW_CONN_MAIL=smtp://HOST:PORT kubedag run dags/monitor.yaml --conf '{"rows": 0}'
apiVersion: kubedag.dev/v1alpha1
kind: Dag
metadata:
  name: monitor
spec:
  description: Load a batch, and tell somebody if that fails.
  params: {rows: 42}
  onFailure:
    notify: {connection: mail, to: [data-team@example.com]}
  tasks:
    - id: load
      retries: 1
      retryDelay: 1s
      bash: |
        if [ {{ params.rows }} -eq 0 ]; then echo "the batch is empty"; exit 1; fi
        echo "loaded {{ params.rows }} rows"
    - id: publish
      upstream: [load]
      bash: echo published
    - id: monitor
      upstream: [publish]
      triggerRule: all_done
      python:
        source: |
          def main(dag_run):
              return {id: dag_run.get_task_instance(id).state for id in ("load", "publish")}
    # The last tasks decide a run's state. Without this one, the monitor's success would hide a failure.
    - id: end
      upstream: [publish, monitor]
      empty: {}
---
# Settings come from Variables, and credentials from Connections. On your machine, both come from the environment:
#   AIRFLOW_VAR_REGION=jp AIRFLOW_CONN_WAREHOUSE=postgres://USER:PASSWORD@HOST/DATABASE kubedag run dags/variables.yaml
apiVersion: kubedag.dev/v1alpha1
kind: Dag
metadata:
  name: variables
spec:
  description: Read and set Variables, and use a Connection.
  tasks:
    - id: settings
      python:
        source: |
          def main(var, ds):
              var.set("last_export", ds)
              limits = var.get("limits", {"rows": 100}, deserialize_json=True)
              return {"region": var.get("region", "eu"), "rows": limits["rows"]}
    - id: template
      upstream: [settings]
      bash: echo "last export on {{ var.value.last_export }}"
    - id: connect
      connections: [warehouse] # a task gets only those that it names
      python:
        source: |
          from kubedag.task import Skip

          def main(conn):
              warehouse = conn.get("warehouse", None)
              if warehouse is None:
                  raise Skip("define the Connection warehouse to try this")
              import psycopg

              with psycopg.connect(warehouse.get_uri()) as database:
                  return database.execute("SELECT current_database()").fetchone()[0]
---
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
  startDaysAgo: 3 # applying it catches up on three days; for older days, apply a Backfill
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
---
# Runs at 06:30 in Berlin, Monday to Friday, from the next such morning on. See: kubedag plan dags/weekdays.yaml
apiVersion: kubedag.dev/v1alpha1
kind: Dag
metadata:
  name: weekdays
spec:
  description: Report on the time since the last working morning.
  schedule: "30 6 * * MON-FRI"
  timezone: Europe/Berlin
  tasks:
    - id: report
      # A run starts when its interval ends, so Monday's covers the weekend.
      bash: echo "from {{ data_interval_start.format('ddd HH:mm') }} to {{ data_interval_end.format('ddd HH:mm') }}"
---
# Its code is the file beside it: on a cluster through a ConfigMap, and under `kubedag run` straight from this folder.
apiVersion: kubedag.dev/v1alpha1
kind: Dag
metadata:
  name: stock
spec:
  description: List the products that are running out.
  params: {minimum: 5}
  code: {configMap: stock-code}
  tasks:
    - id: running_out
      python: {callable: "stock:running_out"}

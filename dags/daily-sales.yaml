# Files are too large for XComs. They go through the workspace, a volume that the tasks of one run share.
apiVersion: kubedag.dev/v1alpha1
kind: Dag
metadata:
  name: daily-sales
spec:
  description: Total up yesterday's sales by product.
  schedule: "0 1 * * *"
  paused: true # start it with: kubedag unpause daily-sales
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

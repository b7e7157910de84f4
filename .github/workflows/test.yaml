name: Test

on:
  pull_request:
  push:
    branches: [main]
  workflow_call:

permissions:
  contents: read

jobs:
  unit:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false, fetch-depth: 0}
      - uses: actions/setup-python@v5
        with: {python-version: "3.11"}
      - run: make test

  kind:
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    env:
      E2E_KUBECONFIG: /tmp/kind.yaml
      E2E_BUSYBOX_IMAGE: busybox
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - uses: actions/setup-python@v5
        with: {python-version: "3.11"}
      - uses: azure/setup-helm@v4
      - uses: helm/kind-action@v1
        with: {cluster_name: kind}
      - name: Build and load the images
        run: |
          docker build -t localhost/kubedag:test .
          docker build -t localhost/kubedag-airflow:test --target airflow .
          kind load docker-image localhost/kubedag:test localhost/kubedag-airflow:test
      - name: Connect this machine and the cluster
        run: |
          kind get kubeconfig > "$E2E_KUBECONFIG"
          node() { docker inspect kind-control-plane --format "{{.NetworkSettings.Networks.kind.$1}}"; }
          sudo ip route add 10.96.0.0/16 via "$(node IPAddress)"
          echo "E2E_HOST_IP=$(node Gateway)" >> "$GITHUB_ENV"
      - run: make kind

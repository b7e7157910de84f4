PYTHON ?= python3
CLUSTER := tests/cluster/cluster
# Targets of the Dockerfile that `make image` and `make cluster` build.
IMAGES ?= kubedag airflow
# Test processes at once. Most of a cluster test is waiting.
JOBS ?= 3
# Where real Airflow 2 and 3 are installed.
export AIRFLOWS ?= build/airflows

.PHONY: help demo test lint e2e kind chaos histories faults slow airflows airflow-recordings airflow-generated airflow-examples cluster cluster-up cluster-down image bench crds constraints
.NOTPARALLEL:
.DELETE_ON_ERROR:

help: ## List the targets
	@awk -F':.*## ' '/^[a-z0-9-]+:.*## / {printf "  %-14s %s\n", $$1, $$2}' Makefile

demo: .venv/installed ## Run an example DAG, with no cluster
	.venv/bin/kubedag run dags/etl.yaml

test: lint ## Lint, types and every test that needs no root
	.venv/bin/pytest -q -n auto --ignore tests/e2e --ignore tests/differential

lint: .venv/installed
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy
	.venv/bin/lint-imports

e2e: .venv/installed .venv-airflow/installed cluster ## The tests on a real cluster, PostgreSQL and a browser
	tests/e2e/install-packages
	.venv/bin/pytest -q -n $(JOBS) -m "not slow" tests/e2e --ignore tests/e2e/airflow
	.venv-airflow/bin/pytest -q -n $(JOBS) -m "not slow" tests/e2e/airflow
	.venv-airflow/bin/pytest -q -m "not slow" tests/differential

kind: .venv/installed cluster ## The cluster tests that need nothing but the cluster that E2E_KUBECONFIG names
	.venv/bin/pytest -q -n $(JOBS) -m "not slow" $(patsubst %,tests/e2e/test_%.py,$(ON_ANY_CLUSTER))

ON_ANY_CLUSTER := doctor operator features_flow features_inputs features_scheduling repairs shared_pods

chaos: histories faults slow ## All of the next three

histories: .venv/installed ## New random Dags and repairs for 10 minutes, with no cluster; HISTORIES="--seed 7" passes arguments
	.venv/bin/python -m tests.histories $(HISTORIES)

faults: .venv/installed cluster ## 500 tasks under 64 random faults; CHAOS="--seed 7" passes arguments
	tests/e2e/install-packages
	.venv/bin/python -m tests.chaos $(CHAOS)

slow: .venv/installed cluster ## The cluster tests that are too long for CI
	tests/e2e/install-packages --slow
	.venv/bin/pytest -q -m slow tests/e2e --ignore tests/e2e/airflow

airflows: $(AIRFLOWS)/2/installed $(AIRFLOWS)/3/installed

$(AIRFLOWS)/%/installed: tests/differential/airflow-%.txt | .venv/installed
	.venv/bin/uv venv -q --clear --python .venv/bin/python $(@D)
	.venv/bin/uv pip install -q --system-certs --compile-bytecode --python $(@D)/bin/python -r $<
	touch $@

airflow-recordings: airflows .venv-airflow/installed ## Install real Airflow 2 and 3, and record again what tests/differential compares with
	.venv-airflow/bin/python -m tests.differential.record $(CASES)
	$(if $(CASES),,.venv-airflow/bin/python -m tests.differential.scheduler.record)
	$(if $(CASES),,.venv-airflow/bin/python -m tests.differential.generated.recordings)

airflow-generated: .venv-airflow/installed ## Compare all generated Dags with Airflow's recordings, in real processes
	.venv-airflow/bin/pytest -q tests/differential/test_generated.py

airflow-examples: airflows .venv-airflow/installed ## Compare Airflow's own example DAGs with dag.test(), cut off from the network
	.venv-airflow/bin/python -m tests.differential.examples $(DAGS)

cluster: $(if $(E2E_KUBECONFIG),,image) ## Start a local cluster, build the images and install the chart
	tests/cluster/deploy
	@$(if $(E2E_KUBECONFIG),true,echo 'For kubectl and helm: eval "$$($(CLUSTER) env)"')

image: cluster-up ## Rebuild the images and load them into the local cluster
	tests/cluster/image $(IMAGES)

cluster-up:
	$(CLUSTER) up
	$(CLUSTER) volumes
	@mkdir -p .cluster && eval "$$($(CLUSTER) env)" && install -m 600 "$$KUBECONFIG" .cluster/kubeconfig

cluster-down: ## Stop the local cluster and delete its state
	$(CLUSTER) down
	rm -rf .cluster

bench: .venv/installed .venv-airflow/installed cluster ## All benchmarks; BENCH="chain -o json" runs the cluster's alone
	$(if $(BENCH),,tests/e2e/install-packages)
	@status=0; for suite in $(if $(BENCH),benchmarks,$(BENCH_SUITES)); do \
		echo "== $$suite" >&2; .venv/bin/python -m $$suite $(BENCH) || status=1; \
	done; exit $$status

BENCH_SUITES := benchmarks benchmarks.commands benchmarks.reads benchmarks.logs benchmarks.files benchmarks.cache benchmarks.packages benchmarks.engine benchmarks.standin benchmarks.memory

crds: ## Generate crds/, its copy in the chart, kustomize/ and the reference tables from the models
	.venv/bin/python -m kubedag.resources.crd crds
	rm -f helm/kubedag/definitions/*.yaml
	cp crds/*.yaml helm/kubedag/definitions/
	.venv/bin/python -m kubedag.resources.kustomize kustomize/fields.yaml
	.venv/bin/python -m kubedag.resources.reference docs/reference

constraints: | .venv/installed ## Pin every dependency at its newest version
	$(call pin,dev,constraints.txt)
	$(call pin,$(AIRFLOW_EXTRAS),constraints-airflow.txt)

AIRFLOW_EXTRAS := dev,airflow,airflow-test

# $(call pin,EXTRAS,FILE). For the oldest Python that we support, since a pin for a newer one may not install there.
define pin
mkdir -p build
.venv/bin/pip install -q --dry-run --python-version 3.11.0 --only-binary :all: --target build/none --report build/pins.json ".[$1]"
.venv/bin/python -c "import json; found = [each['metadata'] for each in json.load(open('build/pins.json'))['install']]; \
pins = sorted(f'{each[\"name\"]}=={each[\"version\"]}'.lower() for each in found if each['name'] != 'kubedag'); \
print('# Written by make constraints.', *pins, sep='\n')" >$2
endef

# $(call environment,EXTRAS,CONSTRAINTS)
define environment
test -x $(@D)/bin/pip || $(PYTHON) -m venv $(@D)
$(@D)/bin/pip install -q --disable-pip-version-check -c $2 -e ".[$1]"
touch $@
endef

.venv/installed: pyproject.toml constraints.txt
	$(call environment,dev,constraints.txt)

.venv-airflow/installed: pyproject.toml constraints-airflow.txt controller/kubedag/airflow/library/old_sqlalchemy.txt
	$(call environment,$(AIRFLOW_EXTRAS),constraints-airflow.txt)
	$(@D)/bin/pip install -q --disable-pip-version-check --upgrade --no-deps -r $(lastword $^) \
		--target "$$(echo $(@D)/lib/*/site-packages)/sqlalchemy-1.4"

# The default target is the controller, the sidecar and the default task image in one.
# `--target airflow` adds Airflow's task SDK and providers. docs/install.md shows how to extend either.
ARG BASE=docker.io/library/python:3.12-slim-bookworm

# The lists of dependencies alone, so that other edits to pyproject.toml leave the big layers cached.
FROM ${BASE} AS requirements
COPY pyproject.toml /
RUN python -c "import tomllib; project = tomllib.load(open('/pyproject.toml', 'rb'))['project']; \
print(*project['dependencies'], sep='\n', file=open('/requirements.txt', 'w')); \
print(*project['optional-dependencies'].get('airflow', []), sep='\n', file=open('/requirements-airflow.txt', 'w'))"

FROM ${BASE} AS system
# python:slim ships its standard library without bytecode, which every task would then compile again.
RUN apt-get update -qq \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends git openssh-client >/dev/null \
    && rm -rf /var/lib/apt/lists/* /var/cache/apt/*.bin /var/cache/apt/archives/*.deb \
    && useradd --uid 65532 --user-group --no-log-init --no-create-home --home-dir /tmp kubedag \
    && install -d -o 65532 -g 65532 /var/lib/kubedag \
    && python -m compileall -qq -x '/(test|tests|lib2to3)/' "$(python -c 'import os; print(os.path.dirname(os.__file__))')" \
    && python -m venv /opt/kubedag
ENV PATH=/opt/kubedag/bin:$PATH HOME=/tmp LANG=C.UTF-8 PYTHONUNBUFFERED=1 PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1

FROM system AS package
RUN pip install -q hatchling
WORKDIR /source
COPY . .
RUN hatchling build -t wheel && pip install -q --no-deps --no-warn-script-location --root /package dist/*.whl

FROM system AS dependencies
COPY --from=requirements /requirements.txt /usr/share/kubedag/
COPY constraints.txt /usr/share/kubedag/
# The sidecar copies uv into users' images, where only its static build is sure to run.
RUN cd /usr/share/kubedag && pip install -q -r requirements.txt -c constraints.txt \
    && pip install -q --only-binary :all: --platform "musllinux_1_1_$(uname -m)" --target /tmp/uv -c constraints.txt uv \
    && mv /tmp/uv/bin/uv /opt/kubedag/bin/ && rm -r /tmp/uv

FROM system AS airflow
RUN apt-get update -qq \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends curl >/dev/null \
    && rm -rf /var/lib/apt/lists/* /var/cache/apt/*.bin /var/cache/apt/archives/*.deb
COPY --from=requirements /requirements.txt /requirements-airflow.txt /usr/share/kubedag/
COPY constraints-airflow.txt controller/kubedag/airflow/library/old_sqlalchemy.txt /usr/share/kubedag/
# Files for Airflow 2 get SQLAlchemy 1.4, from a folder of its own.
RUN cd /usr/share/kubedag \
    && pip install -q -r requirements.txt -r requirements-airflow.txt -c constraints-airflow.txt \
    && pip install -q --no-deps --target "$(echo /opt/kubedag/lib/*/site-packages)/sqlalchemy-1.4" -r old_sqlalchemy.txt
COPY --from=package /package/opt/kubedag /opt/kubedag
USER 65532:65532
WORKDIR /tmp
CMD ["kubedag", "--help"]

FROM dependencies AS kubedag
COPY --from=package /package/opt/kubedag /opt/kubedag
USER 65532:65532
WORKDIR /tmp
CMD ["kubedag", "--help"]

"""The routes of the API, a module for each subject. Each route names the Kubernetes right that it needs."""

NAMESPACE = "/namespaces/{namespace}"
DAG = NAMESPACE + "/dags/{dag}"
RUN = DAG + "/runs/{run}"
TASK = RUN + "/tasks/{task}"

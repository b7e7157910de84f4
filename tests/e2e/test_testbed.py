"""The image and the services that every other test here leans on."""

from .support.environment import IMAGE
from .support.kube import RESTRICTED


def output_of(kube, namespace, *command):
    container = {"name": "main", "image": IMAGE, "command": command, "securityContext": RESTRICTED}
    spec = {"restartPolicy": "Never", "containers": [container]}
    kube.apply({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "probe"}, "spec": spec}, namespace)
    kube.wait_for("Pod", "probe", namespace, lambda pod: pod["status"]["phase"] in ("Succeeded", "Failed"))
    return kube.logs("probe", namespace)


def test_the_image_is_not_root_has_its_programs_and_compiles_nothing_at_start(kube, namespace):
    script = """
        set -e
        id -u
        git --version >/dev/null
        command -v kubedag
        python -v -c 'import json, kubedag.agent, sqlalchemy' 2>&1 | grep -c 'code object from .*py$'
    """
    assert output_of(kube, namespace, "sh", "-c", script).split() == ["65532", "/opt/kubedag/bin/kubedag", "0"]


def test_pods_reach_the_tests_database_and_mail_server(kube, namespace, postgres, smtp):
    script = f"""
import psycopg, smtplib
psycopg.connect({postgres.pod_url!r}, autocommit=True).execute("CREATE TABLE visit AS SELECT 7")
smtplib.SMTP({smtp.host!r}, {smtp.port}, "pod").sendmail("a@pod.test", "b@host.test", "Subject: {namespace}\\n\\nhi")
"""
    assert output_of(kube, namespace, "python", "-c", script) == ""
    assert postgres.execute("SELECT * FROM visit") == [(7,)]
    assert smtp.wait_for(namespace).get_content().strip() == "hi"


def test_pods_resolve_the_names_of_services_and_no_others(kube, namespace):
    script = "getent hosts kubedag.kubedag | cut -d' ' -f1; getent hosts nothing.invalid || echo unknown"
    address = kube.get("Service", "kubedag", "kubedag")["spec"]["clusterIP"]
    assert output_of(kube, namespace, "sh", "-c", script).split() == [address, "unknown"]

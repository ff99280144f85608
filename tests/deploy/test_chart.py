import json
import ssl
import subprocess
from importlib.metadata import version

import httpx
import pytest
from ruamel.yaml import YAML

from memwarden import Client
from tests.support import postgresql
from tests.support.containers import Machine
from tests.support.kms import VAULT_TOKEN, running_vault
from tests.support.metrics import AUTHORIZED, TOKEN, Scrape
from tests.support.processes import ROOT, eventually, free_port
from tests.support.programs import installed
from tests.support.world import PURPOSE, TENANT, body, refused

pytestmark = pytest.mark.slow

CHART = ROOT / "deploy/helm/memwarden"
NO_IMAGE = f"sha256:{'0' * 64}"
KINDS_OF_PROBE = ("startup", "liveness", "readiness")
REQUIRED = {
    "image": {"repository": "registry.example/memwarden", "digest": NO_IMAGE},
    "opa": {"image": {"digest": NO_IMAGE}},
    "existingSecret": "variables",
    "tls": {"existingSecret": "certificate"},
    "networkPolicy": {"egress": [{"ports": [{"port": 5432}]}]},
}


def helm(command, *settings):
    program = installed("kubernetes-helm", "docker-compose") / "bin/helm"
    line = [program, *command.split(), CHART, "--values=-", *(f"--set={s}" for s in settings)]
    return subprocess.run(line, input=json.dumps(REQUIRED), capture_output=True, text=True)


def render(*settings):
    done = helm("template test", *settings)
    assert done.returncode == 0, done.stderr
    objects = YAML(typ="safe").load_all(done.stdout)
    return {(each["kind"], each["metadata"]["name"]): each for each in objects}


def pods(objects):
    kinds = [("Deployment", "test-memwarden"), ("Job", "test-memwarden-migrate")]
    return [objects[each]["spec"]["template"] for each in kinds]


def test_the_chart_lints_and_has_the_packages_version():
    done = helm("lint --strict")
    assert done.returncode == 0, done.stdout
    assert YAML(typ="safe").load(CHART / "Chart.yaml")["appVersion"] == version("memwarden")


def test_every_pod_is_restricted_pinned_and_closed_to_the_network():
    objects = render()
    policies = [each["spec"] for (kind, _), each in objects.items() if kind == "NetworkPolicy"]
    assert "Secret" not in {kind for kind, _ in objects}
    for template in pods(objects):
        pod, labels = template["spec"], template["metadata"]["labels"]
        assert pod["securityContext"]["runAsNonRoot"]
        assert pod["securityContext"]["seccompProfile"] == {"type": "RuntimeDefault"}
        assert not pod.keys() & {"hostNetwork", "hostPID", "hostIPC"}
        sources = {key for volume in pod["volumes"] for key in volume}
        assert sources <= {"name", "configMap", "secret", "emptyDir", "persistentVolumeClaim"}
        for container in pod["containers"] + pod.get("initContainers", []):
            assert container["image"].endswith(f"@{NO_IMAGE}")
            assert container["securityContext"] == {
                "allowPrivilegeEscalation": False,
                "readOnlyRootFilesystem": True,
                "capabilities": {"drop": ["ALL"]},
            }
        [policy] = (each for each in policies if each["podSelector"]["matchLabels"] == labels)
        assert (policy["policyTypes"], policy.get("ingress")) == (["Ingress", "Egress"], None)
        assert [rule["ports"][0]["port"] for rule in policy["egress"]] == [53, 5432]


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("image.digest=latest", "image.digest is required"),
        ("opa.image.digest=", "opa.image.digest is required"),
        ("existingSecret=", "existingSecret is required"),
        ("tls.existingSecret=", "tls.existingSecret is required"),
        ("networkPolicy.egress=null", "egress is required"),
        ("replicas=2", "ReadWriteMany"),
        ("persistence.enabled=false", "kms must name"),
        ("persistence.enabled=false,kms=local", "kms must name"),
        ("opa.enabled=false,opa.existingConfigMap=rules", "needs opa.enabled"),
    ],
)
def test_values_that_would_be_unsafe_are_refused(setting, message):
    done = helm("template test", setting)
    assert (done.returncode, message in done.stderr) == (1, True), done.stderr


def test_the_optional_parts_can_be_left_out_or_added():
    objects = render(
        "opa.enabled=false,tls.enabled=false,migration.enabled=false,replicas=3",
        "persistence.accessMode=ReadWriteMany,persistence.existingClaim=ours,nodeSelector.disk=ssd",
        "networkPolicy.ingressFrom[0].podSelector.matchLabels.app=agent",
    )
    kinds = {"ConfigMap", "Deployment", "NetworkPolicy", "PodDisruptionBudget", "Service"}
    assert {kind for kind, _ in objects} == kinds
    pod = objects["Deployment", "test-memwarden"]["spec"]["template"]["spec"]
    assert (pod.get("initContainers"), pod["nodeSelector"]) == (None, {"disk": "ssd"})
    assert pod["containers"][0]["readinessProbe"]["httpGet"]["scheme"] == "HTTP"
    [rule] = objects["NetworkPolicy", "test-memwarden"]["spec"]["ingress"]
    assert rule["from"] == [{"podSelector": {"matchLabels": {"app": "agent"}}}]


@pytest.mark.parametrize("settings", [(), ("persistence.enabled=null",)])
def test_the_volume_stays_unless_it_is_turned_off(settings):
    objects = render("kms=far", *settings)
    assert ("PersistentVolumeClaim", "test-memwarden") in objects
    assert objects["Deployment", "test-memwarden"]["spec"]["strategy"] == {"type": "Recreate"}


@pytest.fixture(params=["on a volume", "stateless"])
def keeping(request, tmp_path):
    """The chart's settings for where root keys are kept, and the variables that they need."""
    if request.param == "on a volume":
        yield ["config=recheck_days = 30"], {}
        return
    with running_vault(tmp_path) as vault:
        config = f'config=kms.vault.far.url = "{vault.block["url"]}"'
        settings = [config, "kms=far,persistence.enabled=false,replicas=3"]
        yield settings, {"MEMWARDEN_KMS__VAULT__FAR__TOKEN": VAULT_TOKEN}


def test_the_rendered_job_sidecar_and_server_run(tmp_path, postgresql_server, keeping):
    settings, kms_variables = keeping
    objects = render("opa.existingConfigMap=rules", *settings)
    port, opa_port = free_port(), free_port()
    machine = Machine(tmp_path, {"8750": port, "8181": opa_port})
    secret = {
        "MEMWARDEN_DATABASE_URL": postgresql.new_own_database(postgresql_server),
        "MEMWARDEN_KEY_STORE_URL": postgresql.new_own_database(postgresql_server),
        "MEMWARDEN_ADMIN_TOKEN": "the-admins-token",
        "MEMWARDEN_METRICS__TOKEN": TOKEN,
        **kms_variables,
    }
    machine.volume("config", objects["ConfigMap", "test-memwarden"]["data"])
    rule = 'package gate\nrefusals contains "closed_bank" if input.bank == "archive"'
    machine.volume("custom/..data", {"custom.rego": rule})
    (machine.volume("custom") / "custom.rego").symlink_to("..data/custom.rego")
    certify = "req -x509 -newkey ed25519 -nodes -keyout tls.key -out tls.crt -subj /CN=test"
    names = ["-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run(["openssl", *certify.split(), *names], cwd=machine.volume("tls"), check=True)

    def process(container, program="memwarden"):
        variables = dict(secret) if "envFrom" in container else {}
        for each in container.get("env", []):
            value = each.get("value") or secret[each["valueFrom"]["secretKeyRef"]["key"]]
            variables[each["name"]] = value
        mounts = {m["mountPath"]: machine.volume(m["name"]) for m in container["volumeMounts"]}
        return program, container["args"], variables, mounts

    pod, job = (each["spec"] for each in pods(objects))
    (export, opa), [server] = pod["initContainers"], pod["containers"]
    machine.run(*process(job["containers"][0]))
    assert not list(machine.volume("scratch").glob("data/kms/*"))
    machine.run(*process(export))
    trust = ssl.create_default_context(cafile=machine.volume("tls") / "tls.crt")
    url = f"{server['readinessProbe']['httpGet']['scheme'].lower()}://127.0.0.1:{port}"
    with (
        machine.start(opa_port, *process(opa, "opa")) as sidecar,
        machine.start(port, *process(server)),
        httpx.Client(base_url=url, verify=trust, timeout=240) as http,
    ):

        def probes():
            paths = (server[f"{each}Probe"]["httpGet"]["path"] for each in KINDS_OF_PROBE)
            return [http.get(path).status_code for path in paths]

        def client(token):
            return Client(url, token, transport=httpx.HTTPTransport(verify=trust))

        eventually(lambda: "startup complete" in (tmp_path / "memwarden.log").read_text(), 240)
        assert probes() == [200, 200, 200]
        with client("the-admins-token") as admin:
            admin.create_tenant(TENANT)
            admin.declare_purpose(TENANT, PURPOSE, basis="contract")
            scope = {"banks": ["*"], "purposes": [PURPOSE], "subject": "*"}
            issued = admin.create_token(TENANT, name="bot", role="agent", **scope)
        with client(issued["token"]) as agent:
            assert agent.remember(**body())["state"] == "active"
            with refused(403, "policy_denied"):
                agent.remember(**body(bank="archive"))
        assert Scrape(http.get("/metrics", headers=AUTHORIZED))("writes_total") == 2
        sidecar.terminate()
        sidecar.wait(60)
        assert probes() == [200, 200, 503]
    has_claim = ("PersistentVolumeClaim", "test-memwarden") in objects
    assert has_claim == any("persistentVolumeClaim" in each for each in pod["volumes"])
    assert has_claim == any(machine.volume("data").glob("data/kms/*")) == (not kms_variables)
    assert not list(machine.volume("root").iterdir())

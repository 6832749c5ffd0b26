"""A test's own namespace on the test cluster, and the commands that people use there."""

import asyncio
import json
import os
import re
import subprocess
from functools import partial
from pathlib import Path

from clawplane.kube.kinds import CONFIG_MAP, CRON_JOB, EVENT, POD, SECRET, STATEFUL_SET, Key
from clawplane.operator.crd.instance import INSTANCE
from clawplane.operator.crd.selfconfig import SELF_CONFIG
from clawplane.operator.definitions import DEFINITION
from clawplane.testing.waiting import eventually, until

CHART = Path(__file__).parents[2] / "charts/clawplane-operator"
HOST = os.environ.get("TEST_HOST_ADDRESS", "")


def run(*command, given=None, check=True):
    environment = {**os.environ, "KUBECONFIG": os.environ["TEST_KUBECONFIG"]}
    done = subprocess.run(command, input=given, env=environment, capture_output=True, text=True, check=False)
    assert not check or done.returncode == 0, done.stderr or done.stdout
    return done


def kubectl(*arguments, objects=None, check=True):
    if objects is None:
        return run("kubectl", *arguments, check=check)
    listed = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
    return run("kubectl", *arguments, "-f", "-", given=listed, check=check)


def until_established(*definitions):
    """`kubectl wait` gives up on a definition that has no conditions yet."""
    wait = partial(kubectl, "wait", "--for=condition=Established", *definitions, check=False)
    until(lambda: wait().returncode == 0, 120, lambda: wait().stderr)


def leftovers(namespace):
    """What the control plane has made in a namespace, each as `kind/name`."""
    kinds = "deployments,replicasets,pods,services,serviceaccounts,configmaps,secrets,pvc,networkpolicies,httproutes"
    ours = ("--namespace", namespace, "--selector", "app.kubernetes.io/managed-by=openclaw-enterprise")
    found = kubectl("get", f"{kinds},quota,limits,rolebindings", *ours, "--output", "name")
    return sorted(re.sub(r"\.[^/]*/", "/", found.stdout).split())


def accepting_anything(kind):
    group, version = kind.api_version.split("/")
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    metadata = {
        "name": f"{kind.plural}.{group}",
        "annotations": {"api-approved.kubernetes.io": "unapproved, for tests"},
    }
    spec = {"group": group, "scope": "Namespaced", "names": {"kind": kind.name, "plural": kind.plural}}
    return DEFINITION.document(
        metadata, spec=spec | {"versions": [{"name": version, "served": True, "storage": True, "schema": schema}]}
    )


def condition(document, name):
    """As its status, reason and message."""
    found = [each for each in document.get("status", {}).get("conditions", ()) if each["type"] == name]
    return (found[0]["status"], found[0]["reason"], found[0]["message"]) if found else (None, None, None)


class Space:
    """Where a method takes no name, it means the instance `a`."""

    def __init__(self, api, name, patience=30):
        self.api, self.name, self.patience = api, name, patience

    def key(self, name):
        return Key(self.name, name)

    async def kubectl(self, *arguments, **options):
        return await asyncio.to_thread(kubectl, "--namespace", self.name, *arguments, **options)

    async def inside(self, script, name="a", check=True):
        done = await self.kubectl("exec", f"{name}-0", "--container", "openclaw", "--", "sh", "-c", script, check=check)
        return (done.stdout + done.stderr).strip()

    async def back_up_now(self, name="a", job="by-hand"):
        await self.until(CRON_JOB, lambda live: not live["spec"]["suspend"], f"{name}-backup-periodic")
        await self.kubectl("create", "job", job, f"--from=cronjob/{name}-backup-periodic")

    async def update_ends(self, name="a", **fields):
        """The instance's `status.autoUpdate`, once no update is under way and it has those fields."""

        def ended(instance):
            state = instance.get("status", {}).get("autoUpdate", {})
            return "updatePhase" not in state and fields.items() <= state.items()

        return (await self.until(INSTANCE, ended, name))["status"]["autoUpdate"]

    async def get(self, kind, name="a"):
        return await self.api.get(kind, self.key(name))

    async def list(self, kind):
        return (await self.api.request("GET", kind.path(self.name)))["items"]

    async def put(self, kind, name="a", metadata=None, manager="gitops", **body):
        document = kind.document(self.key(name)._asdict() | (metadata or {}), **body)
        return await self.api.apply(kind, document, manager=manager)

    async def edit(self, kind, patch, name="a", manager="kubectl-edit"):
        return await self.api.patch(kind, self.key(name), patch, manager=manager)

    async def delete(self, kind, name="a"):
        await self.api.delete(kind, self.key(name), uid=(await self.get(kind, name))["metadata"]["uid"])

    async def secret(self, name, **values):
        await self.put(SECRET, name, stringData=values)

    async def config_map(self, name, data):
        await self.put(CONFIG_MAP, name, data=data)

    async def until(self, kind, check, name="a"):
        """The object, once it exists and passes `check`."""
        document = None

        async def passing():
            nonlocal document
            document = await self.get(kind, name)
            return document and check(document) and document

        def state():
            generation = document and document["metadata"].get("generation")
            return f"{kind.name} {name} of generation {generation} is {document and document.get('status', document)}"

        return await eventually(passing, self.patience, state)

    async def gone(self, kind, name="a"):
        async def absent():
            return await self.get(kind, name) is None

        await eventually(absent, self.patience)

    async def status(self, phase=None, name="a", **reasons):
        """The instance, once its present spec has that phase, and those conditions have those reasons."""

        def matches(instance):
            status = instance.get("status", {})
            current = status.get("observedGeneration") == instance["metadata"]["generation"]
            explained = all(condition(instance, each)[1] == reason for each, reason in reasons.items())
            return current and phase in (None, status["phase"]) and explained

        return await self.until(INSTANCE, matches, name)

    async def template(self, name="a"):
        return (await self.get(STATEFUL_SET, name))["spec"]["template"]

    async def pod_id(self, name="a"):
        return (await self.get(POD, f"{name}-0"))["metadata"]["uid"]

    async def config(self, name="a"):
        return json.loads((await self.get(CONFIG_MAP, f"{name}-config"))["data"]["openclaw.json"])

    async def events(self, *awaited):
        """The reasons of the operator's events, once all of `awaited` are among them."""

        async def reasons():
            found = [
                each["reason"]
                for each in await self.list(EVENT)
                if each["source"].get("component", "").startswith("openclaw")
            ]
            return set(awaited) <= set(found) and [found]

        return (await eventually(reasons, self.patience))[0]

    async def request(self, instance="a", **spec):
        """The status of a self-configuration request."""
        metadata = {"namespace": self.name, "generateName": "request-"}
        made = await self.api.create(
            SELF_CONFIG, SELF_CONFIG.document(metadata, spec={"instanceRef": instance, **spec}), manager="agent"
        )
        return (await self.until(SELF_CONFIG, lambda request: "status" in request, made["metadata"]["name"]))["status"]

from clawplane.control.deployments import admission, service
from clawplane.control.http.route import AGENT, DEPLOYMENT, Route

REVISIONS = AGENT + "/revisions"

ROUTES = [
    Route("POST", AGENT + "/deploy", admission.deploy, "agent:deploy", "agents.deploy", 202),
    Route("POST", AGENT + "/rollback", admission.rollback, "agent:deploy", "agents.rollback", 202),
    Route("GET", REVISIONS, service.list_revisions, "agent:read", "agents.revisions.list"),
    Route("GET", REVISIONS + "/{revisionId}", service.read_revision, "agent_revision:read", "agents.revisions.read"),
    Route("GET", DEPLOYMENT, service.read_deployment, "agent_revision:read", "agents.deployments.read"),
]

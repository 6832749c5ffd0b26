from clawplane.control.http.route import AGENT, NAMESPACE, Route
from clawplane.control.service_accounts import expiry, service
from clawplane.schemas.service_accounts import UnrevokedDeletion

ACCOUNTS = NAMESPACE + "/service-accounts"
ACCOUNT = ACCOUNTS + "/{serviceAccountId}"
READ, UPDATE = "service_account:read", "service_account:update"
FORCED = 200, UnrevokedDeletion

ROUTES = [
    Route("POST", ACCOUNTS, service.create, "service_account:create", "service_accounts.create", 201),
    Route("GET", ACCOUNTS, service.list_all, "namespace:read", "service_accounts.list"),
    Route("GET", ACCOUNT, service.read, READ, "service_accounts.read"),
    Route("DELETE", ACCOUNT, service.delete, "service_account:delete", "service_accounts.delete", 204, also=FORCED),
    Route("POST", ACCOUNT + "/credentials", service.issue_credential, UPDATE, "service_accounts.issue", 201),
    Route("POST", ACCOUNT + "/credentials/rotate", service.rotate_credential, UPDATE, "service_accounts.rotate", 201),
    Route("GET", ACCOUNT + "/credential", expiry.of_account, READ, "service_accounts.credential.read"),
    Route("PATCH", ACCOUNT + "/credential", service.set_credential, UPDATE, "service_accounts.update"),
    Route("GET", AGENT + "/service-account-credential", expiry.of_agent, "agent:read", "agents.credential.read"),
]

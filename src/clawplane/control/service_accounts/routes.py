from clawplane.control.http.route import NAMESPACE, Route
from clawplane.control.service_accounts import service

ACCOUNTS = NAMESPACE + "/service-accounts"
ACCOUNT = ACCOUNTS + "/{serviceAccountId}"
UPDATE = "service_account:update"

ROUTES = [
    Route("POST", ACCOUNTS, service.create, "service_account:create", "service_accounts.create", 201),
    Route("GET", ACCOUNTS, service.list_all, "namespace:read", "service_accounts.list"),
    Route("GET", ACCOUNT, service.read, "service_account:read", "service_accounts.read"),
    Route("DELETE", ACCOUNT, service.delete, "service_account:delete", "service_accounts.delete", 204),
    Route("POST", ACCOUNT + "/credentials", service.issue_credential, UPDATE, "service_accounts.issue", 201),
    Route("PATCH", ACCOUNT + "/credential", service.set_credential, UPDATE, "service_accounts.update"),
]

from clawplane.control.http.route import ADMIN, NAMESPACE, Route
from clawplane.control.iam import service

ROLES = NAMESPACE + "/iam/roles"
BINDINGS = NAMESPACE + "/iam/access-bindings"
PRINCIPALS = NAMESPACE + "/iam/service-principals"
MANAGE = ADMIN + " namespace:read"

ROUTES = [
    Route("POST", ROLES, service.create_role, MANAGE, "iam.roles.create", 201),
    Route("GET", ROLES, service.list_roles, MANAGE, "iam.roles.list"),
    Route("GET", ROLES + "/{roleId}", service.read_role, MANAGE, "iam.roles.read"),
    Route("DELETE", ROLES + "/{roleId}", service.delete_role, MANAGE, "iam.roles.delete", 204),
    Route("POST", BINDINGS, service.create_binding, MANAGE, "iam.access_bindings.create", 201),
    Route("GET", BINDINGS, service.list_bindings, MANAGE, "iam.access_bindings.list"),
    Route("GET", BINDINGS + "/{bindingId}", service.read_binding, MANAGE, "iam.access_bindings.read"),
    Route("DELETE", BINDINGS + "/{bindingId}", service.delete_binding, MANAGE, "iam.access_bindings.delete", 204),
    Route("POST", PRINCIPALS, service.create_principal, MANAGE, "iam.service_principals.create", 201),
    Route("GET", PRINCIPALS, service.list_principals, MANAGE, "iam.service_principals.list"),
    Route("GET", PRINCIPALS + "/{servicePrincipalId}", service.read_principal, MANAGE, "iam.service_principals.read"),
]

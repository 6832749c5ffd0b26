from clawplane.control.configurations import service
from clawplane.control.http.route import NAMESPACE, Route

CONFIGURATIONS = NAMESPACE + "/configurations"
CONFIGURATION = CONFIGURATIONS + "/{configurationId}"

ROUTES = [
    Route("POST", CONFIGURATIONS, service.create, "configuration:create", "configurations.create", 201),
    Route("GET", CONFIGURATIONS, service.list_all, "namespace:read", "configurations.list"),
    Route("GET", CONFIGURATION, service.read, "configuration:read", "configurations.read"),
    Route("PATCH", CONFIGURATION, service.update, "configuration:update", "configurations.update"),
    Route("DELETE", CONFIGURATION, service.delete, "configuration:delete", "configurations.delete", 204),
]

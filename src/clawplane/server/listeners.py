"""Opening a listening socket, and naming the setting to blame if that fails."""

import os
import socket

from clawplane.server.settings import SettingError
from clawplane.server.settings.services import Listener


def listen(listener: Listener) -> socket.socket:
    return listen_at(str(listener.host), listener.port, f"{listener.prefix}HOST and {listener.prefix}PORT")


def listen_at(host: str, port: int, setting: str) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise SettingError(f"{setting} cannot be listened on: {os.strerror(error.errno or 0).lower()}.") from None

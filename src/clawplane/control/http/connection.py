"""A client's connection: what is settled before there is a request to route."""

import httptools
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from clawplane.control.errors import ApiError, bad_request
from clawplane.control.http import replies
from clawplane.control.plane import random_id

MAX_HEAD_BYTES = 64 * 1024
"""A request's URL and headers together."""

_TOO_LARGE = ApiError(431, "HEADERS_TOO_LARGE", f"The URL and headers may have at most {MAX_HEAD_BYTES} bytes in all.")
_NOT_HTTP = bad_request(
    "The request is not valid HTTP/1.1. Percent-encode each space and non-ASCII character in the URL,"
    " and put no control character in a header."
)


class Connection(HttpToolsProtocol):
    """uvicorn's own takes headers of any size, refuses in plain text, and loses the body of an upgrade it declines."""

    _arriving = False
    """To uvicorn a connection is idle until a request's headers are whole, and it would cut that request off."""
    _held = 0
    """The bytes that the parser has taken since it last gave anything on."""

    def data_received(self, data: bytes) -> None:
        self._unset_keepalive_if_required()
        self._held += len(data)
        while data:
            data = self._feed(data)
        if self._held > MAX_HEAD_BYTES and not self.transport.is_closing():
            self._refuse(_TOO_LARGE)

    def on_message_begin(self) -> None:
        self._arriving = True
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._arriving, self._held = False, 0
        if len(self.url) + sum(len(name) + len(value) for name, value in self.headers) > MAX_HEAD_BYTES:
            raise OverflowError
        if not self._offers_another_protocol():
            super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._held = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        if not self._offers_another_protocol():
            super().on_message_complete()

    def shutdown(self) -> None:
        if self._arriving:
            self.retire(within=0)
        else:
            super().shutdown()

    def _feed(self, data: bytes) -> bytes:
        """Returns what has to be fed next."""
        try:
            self.parser.feed_data(data)
        except httptools.HttpParserError as error:
            self._refuse(_TOO_LARGE if isinstance(error.__context__, OverflowError) else _NOT_HTTP)
        except httptools.HttpParserUpgrade as offer:
            if self._should_upgrade():
                self.handle_websocket_upgrade()
            elif self._offers_another_protocol():
                head, self.parser = self._head_without_the_offer(), httptools.HttpRequestParser(self)
                return head + data[offer.args[0] :]
        return b""

    def _offers_another_protocol(self) -> bool:
        """Java's client, and `curl --http2`, offer HTTP/2 with a request that they go on to send whole."""
        return self.parser.should_upgrade() and self._get_upgrade() not in (None, b"websocket")

    def _head_without_the_offer(self) -> bytes:
        start = b"%s %s HTTP/%s" % (self.parser.get_method(), self.url, self.parser.get_http_version().encode())
        headers = [b"%s: %s" % header for header in self.headers if header[0] != b"upgrade"]
        return b"\r\n".join([start, *headers, b"", b""])

    def _refuse(self, error: ApiError) -> None:
        request_id = random_id("req")
        response = replies.stamped(replies.failure(error, request_id), request_id)
        headers = [b"%s: %s\r\n" % header for header in (*response.raw_headers, (b"connection", b"close"))]
        self.transport.write(b"".join([STATUS_LINE[error.status], *headers, b"\r\n", response.body]))
        self.transport.close()

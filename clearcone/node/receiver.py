"""The node's side of the network: who gets in, what they may send, and how much of it."""

import logging
import socket
import ssl
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from socketserver import BaseServer
from typing import Any

from pydicom import Dataset, uid
from pynetdicom import evt
from pynetdicom.ae import ApplicationEntity
from pynetdicom.association import Association
from pynetdicom.sop_class import Verification  # type: ignore[attr-defined]
from pynetdicom.transport import RequestHandler, ThreadedAssociationServer

from clearcone.errors import InputError
from clearcone.formats.node_settings import NodeSettings
from clearcone.node.incoming import Refused
from clearcone.node.intake import Intake
from clearcone.node.tls import receiving_context
from clearcone.node.turned_away import DoorBook

MOST_ASSOCIATIONS, MOST_OBJECT_BYTES = 16, 512 * 2**20
_GREETING_SECONDS, _IDLE_SECONDS = 15, 600
_PDU_BYTES = 2**20
_SUCCESS = 0x0000
_UNKNOWN_CALLER = (1, 1, 3)  # DICOM's result, source and reason of a rejection
_UNKNOWN_CALLED = (1, 1, 7)

_IMAGE_CLASSES = (uid.CTImageStorage, uid.EnhancedCTImageStorage, uid.RTDoseStorage)
_OTHER_CLASSES = (uid.RTStructureSetStorage, uid.RTPlanStorage, uid.RTIonPlanStorage, uid.SpatialRegistrationStorage)
# In order of preference, so that no sender is made to compress.
_PLAIN = [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian, uid.ExplicitVRBigEndian]
_COMPRESSED = [
    *(uid.JPEGLosslessSV1, uid.UID("1.2.840.10008.1.2.4.57"), uid.JPEGLSLossless, uid.JPEG2000Lossless),
    *(uid.RLELossless, uid.JPEG2000),
]

logger = logging.getLogger(__name__)


@contextmanager
def receiving(intake: Intake, book: DoorBook, settings: NodeSettings, host: str, port: int) -> Iterator[int]:
    """Yields the port, and takes calls on threads of its own."""
    entity = ApplicationEntity(settings.title)
    entity.require_called_aet = True
    entity.maximum_associations, entity.maximum_pdu_size = MOST_ASSOCIATIONS, _PDU_BYTES
    entity.acse_timeout, entity.network_timeout = _GREETING_SECONDS, _IDLE_SECONDS
    for kind in (Verification, *_IMAGE_CLASSES, *_OTHER_CLASSES):
        entity.add_supported_context(kind, _PLAIN + _COMPRESSED * (kind in _IMAGE_CLASSES))
    handler = partial(_Connection, book, settings, receiving_context(settings.tls))
    on_open = (evt.EVT_CONN_OPEN, lambda event: _Call(event.assoc, intake, book, settings))
    try:
        server = entity.make_server(
            (host, port), evt_handlers=[on_open], server_class=ThreadedAssociationServer, request_handler=handler
        )
    except OSError as error:
        raise InputError(f"Cannot listen on {host}:{port}: {error.strerror}.") from error
    threading.Thread(target=server.serve_forever, daemon=True).start()
    try:
        yield server.server_address[1]
    finally:
        BaseServer.shutdown(server)  # pynetdicom's own fails for a server from `make_server`
        server.server_close()
        entity.shutdown()


class _Connection(RequestHandler):
    """What comes before DICOM. pynetdicom would shake hands on the one thread that accepts all callers."""

    def __init__(self, book: DoorBook, settings: NodeSettings, tls: ssl.SSLContext | None, *arguments: Any) -> None:
        self._book, self._settings, self._tls = book, settings, tls
        super().__init__(*arguments)

    def handle(self) -> None:
        address = self.client_address[0]
        try:
            if not self._settings.admits(address):
                raise PermissionError("its address is not among the callers")
            self.request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self.request.settimeout(_GREETING_SECONDS)
            if self._tls:
                self.request = self._tls.wrap_socket(self.request, server_side=True)
        except OSError as error:
            logger.warning("Turned away %s: %s.", address, error)
            self._book.turn_away(address, "", str(error))
            self.request.close()
        else:
            super().handle()


class _Call:
    """One association, from its request to its end."""

    def __init__(self, association: Association, intake: Intake, book: DoorBook, settings: NodeSettings) -> None:
        self._association, self._intake, self._book, self._settings = association, intake, book, settings
        self._transfer, self._outcomes = intake.begin(), Counter[str]()
        self._room_bytes = _PDU_BYTES  # until the caller is known
        assert association.dul.socket and association.dul.socket.socket
        self._socket = association.dul.socket.socket
        association.dul.socket.recv = self._read  # type: ignore[method-assign, assignment]
        association.bind(evt.EVT_REQUESTED, self._check_caller)
        association.bind(evt.EVT_ACCEPTED, lambda _: book.let_in(*self._caller))
        association.bind(evt.EVT_REJECTED, self._note_rejection)
        association.bind(evt.EVT_C_STORE, self._store)
        association.bind(evt.EVT_RELEASED, self._end)
        association.bind(evt.EVT_ABORTED, self._end)

    def __str__(self) -> str:
        address, title = self._caller
        return f"{title!r} at {address}"

    @property
    def _caller(self) -> tuple[str, str]:
        requestor = self._association.requestor
        return str(requestor.address), requestor.ae_title

    def _read(self, byte_count: int) -> bytes:
        """In place of pynetdicom's, which has no limit, and reads 4 kB at a time."""
        self._room_bytes -= byte_count
        if self._room_bytes < 0:
            logger.warning("Cut off %s: the limit for an object is %d MiB.", self, MOST_OBJECT_BYTES // 2**20)
            self._socket.shutdown(socket.SHUT_RDWR)
            return b""
        parts = []
        while byte_count and (part := self._socket.recv(min(byte_count, _PDU_BYTES))):
            parts.append(part)
            byte_count -= len(part)
        return b"".join(parts)

    def _check_caller(self, event: evt.Event) -> None:
        requestor = self._association.requestor
        assert requestor.primitive and requestor.address
        requestor.ae_title = requestor.primitive.calling_ae_title
        if self._settings.admits(requestor.address, requestor.ae_title):
            self._room_bytes = MOST_OBJECT_BYTES
            self._socket.settimeout(_IDLE_SECONDS)
        else:
            self._association.acse.send_reject(*_UNKNOWN_CALLER)
            self._note_rejection(event)
            self._association.kill()

    def _note_rejection(self, _: evt.Event) -> None:
        request, reply = self._association.requestor.primitive, self._association.acceptor.primitive
        assert request and reply
        causes: dict[object, str] = {
            _UNKNOWN_CALLER: "its title is not among the callers for its address",
            _UNKNOWN_CALLED: f"it asked for {request.called_ae_title!r}, but the node is {self._settings.title!r}",
        }
        cause = causes.get((reply.result, reply.result_source, reply.diagnostic), reply.reason_str)
        logger.warning("Turned away %s: %s.", self, cause)
        self._book.turn_away(*self._caller, cause)

    def _store(self, event: evt.Event) -> Dataset:
        self._room_bytes = MOST_OBJECT_BYTES
        reply = Dataset()
        try:
            self._intake.keep(event.encoded_dataset(), self._transfer)
            reply.Status = _SUCCESS
        except Refused as refusal:
            reply.Status, reply.ErrorComment = refusal.status, refusal.comment
        self._outcomes[reply.get("ErrorComment", "")] += 1
        return reply

    def _end(self, event: evt.Event) -> None:
        is_released = event.event is evt.EVT_RELEASED
        with suppress(FileNotFoundError):  # the patient has just been removed
            self._transfer.leave(in_order=is_released)
        if taken := self._outcomes.pop("", 0):
            logger.info("Files from %s: %d.%s", self, taken, "" if is_released else " Then it broke off.")
        while self._outcomes:
            comment, count = self._outcomes.popitem()
            logger.warning("Files refused from %s: %d. %s", self, count, comment)

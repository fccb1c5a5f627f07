"""Sends DICOM files to a peer, and says what became of each."""

import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import pydicom
from pydicom import FileDataset, uid
from pynetdicom.ae import ApplicationEntity
from pynetdicom.association import Association
from pynetdicom.presentation import PresentationContext, build_context
from pynetdicom.status import STORAGE_SERVICE_CLASS_STATUS, code_to_category

from clearcone.errors import Code, InputError
from clearcone.formats.dicom.series import dicom_files
from clearcone.formats.node_settings import NodeSettings, Peer
from clearcone.formats.site import Site
from clearcone.node.incoming import is_whole
from clearcone.node.tls import sending_context
from clearcone.progress import Progress, silent

_ANSWER_SECONDS, _IMPORT_SECONDS = 10, 120
_ORDER = ("CT", "RTSTRUCT", "RTPLAN", "RTDOSE", "REG")  # a planning system wants first what the rest refer to
_INTERCHANGEABLE = [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian]


class Unreachable(InputError):
    """The peer took no association, so nothing was sent."""


@dataclass
class Delivery:
    stored: list[Path] = field(default_factory=list)
    warnings: dict[Path, str] = field(default_factory=dict)  # on files that were stored
    refusals: dict[Path, str] = field(default_factory=dict)


def send(
    folder: Path | str, peer: str, *, site: Site | Path | str | None = None, progress: Progress = silent
) -> Delivery:
    """Send a DICOM file, or all under a folder, to `TITLE@HOST:PORT`. `site` gives the node's title and TLS."""
    to, settings = Peer.of(peer), Site.of(site).node
    if not (files := list(dicom_files(Path(folder)))):
        raise InputError(f"There are no DICOM files at {folder}.", Code.NOT_FOUND)
    return send_files(files, to, settings, progress)


def send_files(
    files: Sequence[FileDataset], peer: Peer, settings: NodeSettings, progress: Progress = silent
) -> Delivery:
    delivery = Delivery()
    with _associated(peer, settings, _contexts_for(files)) as association:
        for done, file in enumerate(sorted(files, key=_rank), 1):
            path = Path(str(file.filename))
            is_stored, remark = _store(association, path)
            if is_stored:
                delivery.stored.append(path)
            if remark:
                (delivery.warnings if is_stored else delivery.refusals)[path] = remark
            progress(done / len(files))
    return delivery


@contextmanager
def _associated(peer: Peer, settings: NodeSettings, contexts: list[PresentationContext]) -> Iterator[Association]:
    entity, tls = ApplicationEntity(settings.title), sending_context(settings.tls)
    entity.connection_timeout = entity.acse_timeout = _ANSWER_SECONDS
    entity.dimse_timeout = entity.network_timeout = _IMPORT_SECONDS
    secured = (tls, peer.host) if tls else None
    try:
        association = entity.associate(peer.host, peer.port, contexts, peer.title, tls_args=secured)
    except OSError as error:
        raise Unreachable(f"Cannot reach {peer}: {error}.") from error
    if association.is_rejected and (answer := association.acceptor.primitive):
        raise Unreachable(f"{peer} turned {settings.title} away: {answer.reason_str}.")
    if not (association.is_established or association.rejected_contexts):
        raise Unreachable(f"{peer} does not answer{', or the TLS handshake failed' if tls else ''}.")
    try:
        if association.dul.socket and (link := association.dul.socket.socket):
            link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each file waits 40 ms
        yield association
    except BaseException:
        association.abort()  # a release would tell the peer that the series is whole
        raise
    association.release()


def _store(association: Association, path: Path) -> tuple[bool, str]:
    """Whether the peer has the file now, and what it said beside plain success."""
    try:
        file = pydicom.dcmread(path, force=True)
        file.file_meta.TransferSyntaxUID = syntax = _syntax_of(file)
        if not is_whole(file):
            raise EOFError
        usable = _INTERCHANGEABLE if syntax in _INTERCHANGEABLE else [syntax]
        taken = {(one.abstract_syntax, one.transfer_syntax[0]) for one in association.accepted_contexts}
        if taken.isdisjoint((file.SOPClassUID, one) for one in usable):
            return False, f"The peer does not take {file.SOPClassUID.name} in {syntax.name}."
        reply = association.send_c_store(file) if association.is_established else None
    except (AttributeError, TypeError, ValueError, EOFError):
        return False, "The file is damaged or cut short."
    if not reply:
        return False, "The peer broke off, or did not answer."
    category = code_to_category(reply.Status)
    meaning = reply.get("ErrorComment") or STORAGE_SERVICE_CLASS_STATUS.get(reply.Status, ("", category))[1]
    remark = "" if category == "Success" else f"{str(meaning).rstrip('.')} (status {reply.Status:04X})."
    return category in ("Success", "Warning"), remark


def _contexts_for(files: Sequence[FileDataset]) -> list[PresentationContext]:
    """Each syntax on its own, so that a file goes as it is wherever the peer allows."""
    wanted = {(file.get("SOPClassUID") or uid.CTImageStorage, _syntax_of(file)) for file in files}
    wanted |= {(kind, other) for kind, syntax in wanted if syntax in _INTERCHANGEABLE for other in _INTERCHANGEABLE}
    return [build_context(kind, syntax) for kind, syntax in sorted(wanted)]


def _syntax_of(file: FileDataset) -> uid.UID:
    return file.file_meta.get("TransferSyntaxUID") or uid.ImplicitVRLittleEndian  # the default, without a preamble


def _rank(file: FileDataset) -> tuple[int, str]:
    modality = file.get("Modality")
    return _ORDER.index(modality) if modality in _ORDER else len(_ORDER), str(file.get("SeriesInstanceUID"))

"""TLS for both directions, from the site file's `[node.tls]`. Python allows version 1.2 and later."""

import ssl

from clearcone.errors import Code, InputError
from clearcone.formats.node_settings import Tls


def receiving_context(tls: Tls) -> ssl.SSLContext | None:
    """With an authority, each caller must show a certificate from it."""
    if not (tls.receiving and tls.certificate):
        return None
    context = _context(tls, ssl.Purpose.CLIENT_AUTH)
    context.verify_mode = ssl.CERT_REQUIRED if tls.authority else ssl.CERT_NONE
    return context


def sending_context(tls: Tls) -> ssl.SSLContext | None:
    """The peer's certificate must name its host, and come from the authority, or else one that the system trusts."""
    return _context(tls, ssl.Purpose.SERVER_AUTH) if tls.sending and (tls.certificate or tls.authority) else None


def _context(tls: Tls, purpose: ssl.Purpose) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(purpose, cafile=tls.authority)
        if tls.certificate:
            context.load_cert_chain(tls.certificate, tls.key, password="")  # a service has nobody to ask for one
    except OSError as error:
        cause = f"Cannot use the files of node.tls: {error}. They must be PEM files, and the key must have no password."
        raise InputError(cause, Code.BAD_SETTING) from error
    return context

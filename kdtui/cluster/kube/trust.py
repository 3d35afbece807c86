"""Whose certificates are trusted: the kubeconfig's authority, or else the system's, as in kubectl."""

import ssl
import sys


def needs_truststore() -> bool:
    """On Linux, the system's store is most often OpenSSL's file, which truststore would read for each connection."""
    return sys.platform != "linux" or not ssl.get_default_verify_paths().cafile


def system_trust(certificate_file: str | None, key_file: str | None) -> ssl.SSLContext:
    """With the client's certificate, if it has one."""
    import truststore  # Few need it, and it would slow every launch.

    tls = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if certificate_file:
        tls.load_cert_chain(certificate_file, key_file)
    return tls

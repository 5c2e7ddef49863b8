"""A certificate authority that lasts for one test."""

import ssl
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

PEM = serialization.Encoding.PEM


def private_pem(key):
    return key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())


class Authority:
    """Its certificate is `folder/NAME.pem`. Those it issues have their key in the same file."""

    def __init__(self, folder, name):
        self.folder, self.name = folder, x509.Name.from_rfc4514_string(f"CN={name}")
        self.key = ec.generate_private_key(ec.SECP256R1())
        usage = x509.KeyUsage(*[False] * 5, True, True, False, False)
        extensions = [x509.BasicConstraints(True, None), usage]
        self.path = folder / f"{name}.pem"
        self.path.write_bytes(self._sign(self.name, self.key, extensions, days=1))

    def issue(self, name, *alternative_names, days=1):
        key = ec.generate_private_key(ec.SECP256R1())
        subject = x509.Name.from_rfc4514_string(f"CN={name},O=Example")
        extensions = [x509.SubjectAlternativeName(alternative_names)] if alternative_names else []
        path = self.folder / f"{name}.pem"
        path.write_bytes(self._sign(subject, key, extensions, days) + private_pem(key))
        return path

    def issue_for_loopback(self, name):
        return self.issue(name, x509.IPAddress(ip_address("127.0.0.1")))

    def client_context(self, certificate=None):
        """Trusts this authority alone."""
        context = ssl.create_default_context(cafile=self.path)
        if certificate:
            context.load_cert_chain(certificate)
        return context

    def _sign(self, subject, key, extensions, days):
        now = datetime.now(UTC)
        builder = x509.CertificateBuilder(
            issuer_name=self.name,
            subject_name=subject,
            public_key=key.public_key(),
            serial_number=x509.random_serial_number(),
            not_valid_before=now - timedelta(days=7),
            not_valid_after=now + timedelta(days=days),
        )
        identifiers = [
            x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
            x509.AuthorityKeyIdentifier.from_issuer_public_key(self.key.public_key()),
        ]
        for extension in extensions + identifiers:
            builder = builder.add_extension(extension, isinstance(extension, x509.BasicConstraints))
        return builder.sign(self.key, hashes.SHA256()).public_bytes(PEM)

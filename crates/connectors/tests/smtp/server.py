"""A real SMTP server on loopback for tests: server.py plain|starttls|tls FOLDER.

It prints its port, then each mail as a line of JSON, and ends when its input closes.
"""

import asyncio
import email.policy
import itertools
import json
import logging
import ssl
import sys
from email.message import EmailMessage
from email.parser import BytesParser

from aiosmtpd.smtp import SMTP, AuthResult, Envelope, LoginPassword, Session

LOGIN = LoginPassword(b"tidemark", b"p@ss/word")
REFUSALS = {"unknown": "550 5.1.1 No such user", "busy": "451 4.3.0 Try again later"}


def readable(header: str) -> str:
    """The parser leaves a header's raw UTF-8 undecoded."""
    return header.encode(errors="surrogateescape").decode()


class Inbox:
    """Takes the mail of one connection."""

    numbers = itertools.count(1)

    def __init__(self) -> None:
        self.connection = next(self.numbers)

    async def handle_RCPT(
        self, server: SMTP, session: Session, envelope: Envelope, address: str, options: list[str]
    ) -> str:
        if refusal := REFUSALS.get(address.partition("@")[0]):
            return refusal
        if "." not in address.partition("@")[2]:
            return "504 5.5.2 Need a fully qualified address"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server: SMTP, session: Session, envelope: Envelope) -> str:
        mail = BytesParser(EmailMessage, policy=email.policy.default).parsebytes(envelope.original_content or b"")
        parts = {part.get_content_type(): part.get_content() for part in mail.iter_parts()}
        received = {
            "connection": self.connection,
            "recipients": envelope.rcpt_tos,
            "headers": {name.lower(): readable(str(value)) for name, value in mail.items()},
            "text": parts["text/plain"],
            "html": parts["text/html"],
        }
        print(json.dumps(received), flush=True)
        return "250 OK"


def authenticate(server: SMTP, session: Session, envelope: Envelope, mechanism: str, given: object) -> AuthResult:
    return AuthResult(success=given == LOGIN, handled=False)


async def serve(security: str, folder: str) -> None:
    context = None
    if security != "plain":
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        context.load_cert_chain(f"{folder}/certificate.pem", f"{folder}/key.pem")

    def converse() -> SMTP:
        return SMTP(
            Inbox(),
            hostname="localhost",
            enable_SMTPUTF8=security != "plain",
            tls_context=context if security == "starttls" else None,
            require_starttls=security == "starttls",
            authenticator=authenticate,
            auth_required=security != "plain",
            # aiosmtpd counts only STARTTLS as TLS.
            auth_require_tls=security != "tls",
        )

    loop = asyncio.get_running_loop()
    server = await loop.create_server(converse, "127.0.0.1", 0, ssl=context if security == "tls" else None)
    print(server.sockets[0].getsockname()[1], flush=True)
    await asyncio.to_thread(sys.stdin.read)


# Tests break handshakes on purpose, and each would log a traceback.
logging.getLogger("mail.log").setLevel(logging.CRITICAL)
asyncio.run(serve(sys.argv[1], sys.argv[2]))

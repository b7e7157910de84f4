"""A real SMTP server that keeps what it receives, and which both this machine and pods can reach."""

import contextlib
import email
import email.policy
from dataclasses import dataclass, field
from email.message import EmailMessage

from aiosmtpd.controller import Controller

from .environment import HOST_IP, free_port
from .waiting import wait_until


@dataclass
class Mailbox:
    host: str = HOST_IP
    port: int = field(default_factory=free_port)
    messages: list[EmailMessage] = field(default_factory=list)

    async def handle_DATA(self, server, session, envelope):
        self.messages.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"

    def wait_for(self, subject) -> EmailMessage:
        """The first message whose subject has this text in it."""
        return wait_until(
            lambda: next((each for each in self.messages if subject in each.get("Subject", "")), None),
            f"a message about {subject!r}",
        )


@contextlib.contextmanager
def smtp_running():
    mailbox = Mailbox()
    server = Controller(mailbox, hostname=mailbox.host, port=mailbox.port, server_hostname="e2e", ready_timeout=60)
    server.start()
    try:
        yield mailbox
    finally:
        server.stop()

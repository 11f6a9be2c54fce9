"""The child process of `sending.py`: one order on standard input, and its outcome on the output."""

import logging
import re
import resource
import signal
import smtplib
import socket
import ssl
import sys
from contextlib import suppress
from ipaddress import ip_network
from typing import Any

import msgspec
from apprise import AppriseAsset, NotifyFormat
from apprise.plugins.discord import NotifyDiscord
from apprise.plugins.email import NotifyEmail
from apprise.plugins.slack import NotifySlack
from apprise.plugins.telegram import NotifyTelegram
from apprise.plugins.workflows import NotifyWorkflows

from serpherd_core.net.addresses import ForbiddenAddressError, literal_address, require_allowed
from serpherd_core.net.channels.markup import chat_text, email_html
from serpherd_core.net.channels.messages import Message, Order, Outcome

# Each service's plugin, its schemes, and the parameters that it may have. Others could name a file
# on this machine, add headers, or change the markup.
SERVICES: dict[str, tuple[Any, str, str]] = {
    "email": (
        NotifyEmail,
        "mailto mailtos",
        "to from name cc bcc reply smtp mode user pass verify",
    ),
    "slack": (NotifySlack, "slack", "to mode"),
    "discord": (NotifyDiscord, "discord", "botname"),
    "teams": (NotifyWorkflows, "workflow workflows", "api-version sp sv sig pa route tenantid"),
    "telegram": (NotifyTelegram, "tgram", "to topic silent"),
}
UNKNOWN = (
    "must be a mailto://, mailtos://, slack://, discord://, workflows:// or tgram:// URL, "
    "or a webhook's address from Slack, Discord or Teams"
)
CAUSES = {
    smtplib.SMTPAuthenticationError: "the mail server refused the user name or the password",
    smtplib.SMTPRecipientsRefused: "the mail server refused the recipient",
    smtplib.SMTPSenderRefused: "the mail server refused the sender",
    smtplib.SMTPNotSupportedError: "the mail server offers no TLS, or no login",
    smtplib.SMTPException: "the mail server did not take the message",
    ssl.SSLCertVerificationError: "its TLS certificate is not valid",
    ssl.SSLError: "the TLS handshake failed",
    socket.gaierror: "could not connect: its name is not known",
    ConnectionRefusedError: "could not connect: Connection refused",
    TimeoutError: "no answer in time",
}
NO_PREVIEWS = 4  # Discord's flag
MOST_BYTES = 200 << 20  # apprise reads a reply whole, however large
LONGEST_SECONDS = 60  # in case the parent has died


class BadUrlError(Exception):
    pass


class Failure(logging.Handler):
    """Learns the cause from apprise's log, which is the only place where it is told."""

    reason: str = "the service did not take the message"
    status: int | None = None

    def emit(self, record: logging.LogRecord) -> None:
        if found := re.search(r"error=(\d{3})\b", record.getMessage()):
            self.status, self.reason = int(found[1]), f"the service answered {found[1]}"
        error = sys.exception()
        while error:  # the innermost that is known
            if isinstance(error, ForbiddenAddressError):
                self.reason = f"could not connect: {error.strerror}"
            elif known := [words for kind, words in CAUSES.items() if isinstance(error, kind)]:
                self.reason = known[0]
            error = error.__cause__ or error.__context__


def plugin_for(url: str) -> tuple[str, Any]:
    scheme = url.partition("://")[0].lower()
    for service, (plugin, schemes, names) in SERVICES.items():
        if scheme not in ("https", *schemes.split()):
            continue
        try:
            parts = plugin.parse_native_url(url) if scheme == "https" else plugin.parse_url(url)
            if not parts and scheme == "https":
                continue
            if {name.lower() for name in parts["qsd"]} - {*names.split()}:
                raise BadUrlError(f"may have only these parameters: {names.replace(' ', ', ')}")
            asset = AppriseAsset(app_id="Serpherd", image_url_mask="", image_url_logo="")
            made = plugin(**parts | {"asset": asset, "redirect": False, "flags": NO_PREVIEWS})
        except BadUrlError:
            raise
        except Exception:  # its text may quote the URL
            raise BadUrlError(
                f"is not a whole URL for {service}; see the manual's examples"
            ) from None
        if getattr(made, "targets", True) == [] or getattr(made, "invalid_targets", None):
            raise BadUrlError("names no recipient, or one that cannot be read")
        return service, made
    raise BadUrlError(UNKNOWN)


def send(service: str, plugin: Any, message: Message, console: str) -> bool:
    """`send`, and not `notify`, which would convert the markup again."""
    if service == "email":
        body, title = email_html(message, console), message.title
    else:
        body, title = chat_text(service, message, console), ""
    form = NotifyFormat.HTML if service in ("email", "telegram") else NotifyFormat.TEXT
    return bool(plugin.send(body, title=title, body_format=form))


def carry_out(order: Order) -> Outcome:
    allowed = [ip_network(each) for each in order.allowed]

    def vet(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "socket.connect":  # by now a name has been resolved
            require_allowed(arguments[1][0], allowed)

    sys.addaudithook(vet)
    try:
        service, plugin = plugin_for(order.url)
        host = {"email": "smtp_host", "teams": "host"}.get(service)
        if not order.message and host and (address := literal_address(getattr(plugin, host))):
            require_allowed(str(address), allowed)
    except (BadUrlError, ForbiddenAddressError) as error:
        return Outcome(error=getattr(error, "strerror", None) or str(error))
    log = logging.getLogger("apprise")
    log.addHandler(failure := Failure())
    log.setLevel(logging.DEBUG)
    if not order.message or send(service, plugin, order.message, order.console):
        return Outcome(service)
    return Outcome(service, failure.reason, failure.status)


if __name__ == "__main__":
    signal.alarm(LONGEST_SECONDS)
    with suppress(ValueError, OSError):  # macOS has no such limit
        resource.setrlimit(resource.RLIMIT_DATA, (MOST_BYTES, MOST_BYTES))
    outcome = carry_out(msgspec.json.decode(sys.stdin.buffer.read(), type=Order))
    sys.stdout.buffer.write(msgspec.json.encode(outcome))

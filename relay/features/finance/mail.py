"""Mailing a report."""

import smtplib
from email.message import EmailMessage
from email.utils import formatdate, make_msgid

from relay.errors import RelayError
from relay.features.finance.settings import SmtpSettings
from relay.protocol.text import excerpt
from relay.settings.model import Settings
from relay.settings.network import tls_context

ANSWER_SECONDS = 30.0
_IMPLICIT_TLS_PORT = 465
_THIS_MACHINE = ("localhost", "127.0.0.1", "::1")


def mail_report(
    settings: Settings, smtp: SmtpSettings, subject: str, markdown: str, chart: bytes | None
) -> None:
    """Send a report as text and as HTML with its chart, or raise RelayError."""
    usual = "none" if smtp.host in _THIS_MACHINE else "starttls"
    security = smtp.security or ("tls" if smtp.port == _IMPLICIT_TLS_PORT else usual)
    if smtp.user and security == "none" and smtp.host not in _THIS_MACHINE:
        raise RelayError("the SMTP password would travel unencrypted. Change smtp.security.")
    try:
        with _connect(settings, smtp, security) as server:
            if security == "starttls":
                server.starttls(context=tls_context(settings))
            if smtp.user:
                server.login(smtp.user, smtp.password.get_secret_value() if smtp.password else "")
            refused = server.send_message(_message(smtp, subject, markdown, chart))
    except smtplib.SMTPAuthenticationError:
        raise RelayError(
            f"{smtp.host} refused the sign-in. Check smtp.user and RELAY_SMTP__PASSWORD; "
            "many providers want an app password."
        ) from None
    except (OSError, UnicodeError) as error:
        cause = "a setting is not ASCII" if isinstance(error, UnicodeError) else str(error)
        raise RelayError(
            f"mailing through {smtp.host}:{smtp.port} failed "
            f"({excerpt(settings.redact(cause), 200)}). Check [smtp]."
        ) from None
    if refused:
        raise RelayError(
            f"{smtp.host} would not take mail for {', '.join(refused)}. Check smtp.to."
        )


def _connect(settings: Settings, smtp: SmtpSettings, security: str) -> smtplib.SMTP:
    # Without a name of ours, smtplib looks one up, which can take half a minute on macOS.
    if security == "tls":
        return smtplib.SMTP_SSL(
            smtp.host, smtp.port, "localhost", timeout=ANSWER_SECONDS, context=tls_context(settings)
        )
    return smtplib.SMTP(smtp.host, smtp.port, "localhost", timeout=ANSWER_SECONDS)


def _message(smtp: SmtpSettings, subject: str, markdown: str, chart: bytes | None) -> EmailMessage:
    from markdown_it import MarkdownIt

    sender = smtp.sender or (smtp.user if smtp.user and "@" in smtp.user else smtp.to[0])
    message = EmailMessage()
    message["Subject"], message["From"], message["To"] = subject, sender, ", ".join(smtp.to)
    message["Date"] = formatdate(localtime=True)
    domain = sender.rpartition("@")[2]
    message["Message-ID"] = make_msgid(domain=domain)
    message.set_content(markdown, cte="base64")
    html = MarkdownIt("commonmark", {"html": False}).enable("table").render(markdown)
    picture_id = make_msgid(domain=domain)
    if chart:
        html += (
            f'<p><img src="cid:{picture_id[1:-1]}" width="420" alt="순자산과 월별 평가손익"></p>'
        )
    message.add_alternative(html, subtype="html", cte="base64")
    if chart and (page := message.get_body(["html"])):
        page.add_related(
            chart, "image", "png", cid=picture_id, filename="chart.png", disposition="inline"
        )
    return message

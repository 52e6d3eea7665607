"""Channels and their outbox, against servers on the loopback interface."""

import os
import subprocess
from datetime import timedelta
from zipfile import ZipFile

import pytest

from app.automation.alerts import channels, delivery, messages, transport
from app.automation.alerts.apprise_process import send_to_url
from app.automation.alerts.schemas import Severity
from app.automation.alerts.transport import DeliveryFailure, Message
from app.core.clock import get_current_time
from app.core.errors import AppError
from app.db import channels as channel_queries
from app.services.backups import write_backup
from tests.automation.alerts import servers
from tests.automation.alerts.helpers import (
    add_channel,
    advance_clock,
    apply_findings,
    create_condition,
    deliver,
    list_events,
)
from tests.support.driver import create_driver

MARKUP = "<b>x</b> *y* [z](http://a.example) @everyone <!channel> {{app_id}} :smile:"


@pytest.fixture
def add_url_channel(monkeypatch):
    """Return a function that adds a channel, and then sets its variable to a URL."""

    def add(driver, name, url, **fields):
        variable = f"GALEGRID_TEST_{name.upper()}_URL"
        channel = add_channel(driver, name, variable, **fields)
        monkeypatch.setenv(variable, url)
        return channel

    return add


@pytest.fixture
def in_process_transport(monkeypatch):
    """Call Apprise directly, which saves the start of a subprocess."""

    def send_message(url_variable, message):
        return send_to_url(os.environ[url_variable], message)

    monkeypatch.setattr(transport, "send_message", send_message)


def describe_channels(driver):
    return {item.name: item for item in channels.describe_channels(driver.context, None)}


@pytest.mark.usefixtures("in_process_transport")
def test_500_alerts_give_one_digest_in_channel_language(tmp_path, database_url, add_url_channel):
    driver = create_driver(tmp_path, url=database_url)
    with servers.run_mail_server() as mail:
        add_url_channel(driver, "mail", mail.url, language="zh")
        warnings = [create_condition(f"B{number}", is_simulated=True) for number in range(499)]
        apply_findings(driver, *warnings, create_condition("Worst", Severity.CRITICAL))
        assert deliver(driver) == 1
        with advance_clock(hours=1):
            assert deliver(driver) == 0
    (message,) = mail.messages
    assert message["Subject"] == "[Galegrid] Test: （模拟数据） 紧急 1 · 预警 499"
    lines = message.get_content().splitlines()
    assert lines[0].startswith("[紧急] 删除 Worst？")
    assert lines[50:] == ["另有 450 条：母线越限 450"]


@pytest.mark.usefixtures("in_process_transport")
def test_user_text_stays_text_in_mail(driver, add_url_channel):
    with servers.run_mail_server() as mail:
        add_url_channel(driver, "mail", mail.url)
        apply_findings(driver, create_condition(f"B1\r\nBcc: x@a.example\r\n{MARKUP}"))
        deliver(driver)
    (message,) = mail.messages
    assert message.get_content_type() == "text/plain"
    assert message["Bcc"] is None
    (line,) = message.get_content().splitlines()
    assert f"B1 Bcc: x@a.example {MARKUP}" in line


def test_user_text_is_escaped_for_html_markdown_and_chat():
    message = Message("Title", MARKUP, "info")
    with servers.run_webhook_server() as webhook:
        for suffix in ("?format=html", "?format=markdown", "?emojis=yes"):
            assert send_to_url(webhook.url + suffix, message) is None
        chat_url = f"mmost://{servers.HOST}:{webhook.server_port}/token"
        assert send_to_url(chat_url, message) is None
    html, markdown, text, chat = webhook.payloads
    assert html["message"].startswith("&lt;b&gt;x&lt;/b&gt;")
    assert r"\*y\* \[z\]" in markdown["message"]
    assert text["message"] == MARKUP
    assert not {"@", "<"} & set(chat["text"])
    assert "](" not in chat["text"]


def test_refusing_channel_is_retried_with_backoff_and_hides_url(
    driver, tmp_path, add_url_channel, caplog
):
    with servers.run_webhook_server(503) as webhook:
        channel = add_url_channel(driver, "hook", webhook.url)
        apply_findings(driver, create_condition("B1"))
        assert deliver(driver) == 1
        assert deliver(driver) == 0
        description = describe_channels(driver)["hook"]
        assert description.error == "The channel's server did not accept the message."
        assert description.pending_count == 1
        apply_findings(driver, create_condition("B2"))
        webhook.status = 200
        with advance_clock(seconds=6):
            assert deliver(driver) == 1
    (payload,) = webhook.payloads
    assert payload["title"] == "[Galegrid] Test: Warning 1 · Cleared 1"
    assert list_events(driver, channel) == []
    assert describe_channels(driver)["hook"].error is None
    write_backup(driver.context.settings, driver.context.db, tmp_path / "backup.zip")
    with ZipFile(tmp_path / "backup.zip") as archive:
        stored = archive.read("galegrid.sqlite")
    assert b"GALEGRID_TEST_HOOK_URL" in stored
    assert servers.SECRET.encode() not in stored
    assert "did not accept" in caplog.text
    assert servers.SECRET not in caplog.text


@pytest.mark.usefixtures("in_process_transport")
def test_hanging_channel_delays_no_other_and_is_leased(driver, add_url_channel):
    with servers.run_webhook_server(None) as hanging, servers.run_webhook_server() as working:
        add_url_channel(driver, "hanging", hanging.url)
        add_url_channel(driver, "working", working.url)
        apply_findings(driver, create_condition())
        hanging_thread, working_thread = delivery.start_deliveries(driver.context)
        assert delivery.start_deliveries(driver.context) == []  # As another process would.
        working_thread.join()
        assert len(working.payloads) == 1
        assert hanging_thread.is_alive()
    hanging_thread.join()
    assert describe_channels(driver)["hanging"].pending_count == 1


def test_hanging_sender_is_killed(monkeypatch):
    monkeypatch.setattr(transport, "SEND_TIMEOUT_SECONDS", 1)
    with servers.run_webhook_server(None) as webhook:
        monkeypatch.setenv("GALEGRID_TEST_URL", webhook.url)
        failure = transport.send_message("GALEGRID_TEST_URL", Message("Title", "Body", "info"))
    assert failure is DeliveryFailure.TIMEOUT


def test_lease_of_dead_process_expires(driver):
    channel = add_channel(driver)
    apply_findings(driver, create_condition())
    db = driver.context.db
    assert channel_queries.lease_channel(
        db, channel.id, get_current_time() + delivery.LEASE_DURATION
    )
    assert channel_queries.list_due_channels(db) == []
    with advance_clock(seconds=delivery.LEASE_DURATION.total_seconds()):
        assert len(channel_queries.list_due_channels(db)) == 1


def test_failures_are_classified():
    message = Message("Title", "Body", "info")
    with servers.run_webhook_server(401) as webhook, servers.run_mail_server() as mail:
        assert send_to_url(webhook.url, message) is DeliveryFailure.AUTHENTICATION
        partial_url = f"{mail.url},{servers.UNKNOWN_RECIPIENT}"
        assert send_to_url(partial_url, message) is DeliveryFailure.PARTIAL
        webhook.status = None
        assert send_to_url(f"{webhook.url}?rto=0.1", message) is DeliveryFailure.TIMEOUT
    assert len(mail.messages) == 1
    assert send_to_url(mail.url, message) is DeliveryFailure.UNREACHABLE
    assert send_to_url("nonsense", message) is DeliveryFailure.INVALID_URL


def test_backoff_doubles_up_to_limit():
    delays = [delivery.compute_backoff(count).total_seconds() for count in (1, 2, 3, 7, 10**6)]
    assert delays == [5, 10, 20, 300, 300]


def test_nothing_is_sent_or_queued_without_channel(driver, monkeypatch):
    monkeypatch.delattr(subprocess, "run")
    apply_findings(driver, create_condition())
    assert deliver(driver) == 0
    assert channel_queries.count_pending_alerts(driver.context.db) == {}


def test_channel_without_variable_keeps_open_alerts_and_drops_old_cleared_ones(driver):
    apply_findings(driver, create_condition("B1"), create_condition("B2"))
    channel = add_channel(driver)
    assert deliver(driver) == 0
    assert describe_channels(driver)["Mail"].error.endswith("_URL is not set.")
    apply_findings(driver, create_condition("B2"))
    with advance_clock(
        seconds=(delivery.CLEARED_ENTRY_LIFETIME + timedelta(hours=1)).total_seconds()
    ):
        delivery.delete_expired_entries(driver.context)
    assert list_events(driver, channel) == [("B2", "raised")]


def test_add_channel_never_quotes_url(driver, monkeypatch):
    monkeypatch.setenv("GALEGRID_TEST_URL", f"nonsense://{servers.SECRET}")
    url = f"json://{servers.HOST}/{servers.SECRET}"
    for name, variable in (("Hook", url), (url, "NAME"), ("Hook", "GALEGRID_TEST_URL")):
        with pytest.raises(AppError) as exception_info:
            add_channel(driver, name, variable)
        assert servers.SECRET not in str(exception_info.value)
    assert describe_channels(driver) == {}


def test_single_alert_links_to_its_subject(driver):
    channel = add_channel(driver)
    apply_findings(driver, create_condition())
    changes = messages.merge_events(
        channel_queries.list_pending_events(driver.context.db, channel.id)
    )
    message = messages.build_message(driver.territory, changes, "https://galegrid.example/")
    assert message.title == "[Galegrid] Test: Warning · Bus overload · B1"
    assert message.body.endswith("\nhttps://galegrid.example/load")

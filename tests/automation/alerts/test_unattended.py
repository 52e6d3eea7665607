"""The path from a feed's directory to a mail server, in a running server with no page open."""

import pytest

from app.automation.feeds.schemas import FeedCreate
from app.automation.feeds.service import add_feed
from app.db.channels import count_pending_alerts
from tests.automation.alerts.helpers import add_channel, build_readings, import_limits, list_alerts
from tests.automation.alerts.servers import run_mail_server, run_webhook_server
from tests.support.fault_injection import wait_until
from tests.support.harness import run_server

pytestmark = pytest.mark.server


def test_dropped_file_raises_overload_that_is_mailed_once(driver, tmp_path):
    context = driver.context
    directory = tmp_path / "drop"
    directory.mkdir()
    import_limits(driver, B1=100, B2=100)
    request = FeedCreate(name="scada", file_type="load", directory=str(directory))
    add_feed(context, driver.territory, request)
    add_channel(driver, "Hanging", "HANGING_URL")
    mail_channel = add_channel(driver, "Mail", "MAIL_URL")

    def drop_readings(load_mw):
        readings = build_readings(driver.territory, B1=load_mw, B2=50)
        readings.to_csv(directory / f"{load_mw}.csv", index=False)

    with (
        run_mail_server() as mail,
        run_webhook_server(None) as hanging,
        run_server(
            context.settings.home,
            MAIL_URL=mail.url,
            HANGING_URL=hanging.url,
            GALEGRID_AUTOMATIC_FORECASTS="true",
        ) as server,
    ):
        drop_readings(120)
        wait_until(lambda: list_alerts(driver))
        drop_readings(130)
        wait_until(lambda: "130.0 MW" in list_alerts(driver)[0].message and mail.messages)
        wait_until(lambda: mail_channel.id not in count_pending_alerts(context.db))
        alerts = server.create_client().get("/alerts", params={"territory": "Test"}).json()
        assert "Traceback" not in server.log_path.read_text()
    assert [alert["subject"] for alert in alerts if alert["type"] == "overload"] == ["B1"]
    subjects = [message["Subject"] for message in mail.messages]
    assert subjects == ["[Galegrid] Test: Critical · Bus overload · B1"]

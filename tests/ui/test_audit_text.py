"""The audit log's details in Chinese, and the options that feeds' forms offer."""

from dataclasses import fields

import pytest

from app.core.parameters import ImportParameters
from app.dashboard.audit_text import format_detail
from app.dashboard.import_controls import OPTION_CHOICES, OPTION_LABELS, read_option_fields
from app.i18n import use_language
from tests.support.driver import create_driver


@pytest.fixture(scope="module")
def context(tmp_path_factory):
    return create_driver(tmp_path_factory.mktemp("home")).context


@pytest.mark.parametrize(
    ("action", "detail", "expected"),
    [
        ("user", "admin: viewer in *", "admin · 只读用户 · 全部辖区"),
        ("user", "Li: admin in East: removed", "Li · 管理员 · East: removed"),
        ("user", "Li Na: new password", "Li Na · 设置密码"),
        ("credential", "Li Na token daily pass", "Li Na · API 令牌 · daily pass"),
        ("revoke", "my pass invitation", "my pass · 重设密码链接"),
        ("credential", "invitation", "重设密码链接"),
        ("import", "#3 cells load {0}.csv", "#3 · 网格 · load {0}.csv"),
        ("train", "outage 20260101-1a galegrid", "台风停电 · 20260101-1a"),
        ("activate", "outage 20260101-1a pinned", "台风停电 · 20260101-1a · 使用中，已固定"),
        (
            "setting",
            "loss_thresholds low_pct=-1.0 high_pct=10.05",
            "线损阈值 · 低于此值为负损：-1 · 高于此值为高损：10.05",
        ),
        (
            "setting",
            "response_levels from_pct=(30.0, 15.0, 5.0, 0.5)",
            "响应阈值 · I 至 IV 级停电比例（%）：30, 15, 5, 0.5",
        ),
        (
            "adjust",
            "Bus 1 -2.5 2026-01-01 08:00/2026-01-01 09:00 load moved",
            "Bus 1 · -2.5 MW · 2026-01-01 08:00～2026-01-01 09:00 · load moved",
        ),
        ("acknowledge", "#7 overload warning critical", "#7 · 母线越限 · warning · 紧急"),
        ("add_feed", "scada load load /srv/load files", "scada load · 负荷数据 · /srv/load files"),
        ("retry_file", "scada 1.csv +1 dates=dmy", "scada 1.csv +1 · 日期顺序：日在前"),
        ("export", "outage #4 wind", "台风停电 · #4 · wind"),
        ("close_inspection", "#3 theft T1 other", "#3 · 窃电 · T1 other"),
        ("export", "cells", "网格"),
        ("export", "report #4 Yagi", "快报 · #4 Yagi"),
        ("territory", "load", "load"),
    ],
)
def test_format_detail_translates_keys_and_keeps_names(context, action, detail, expected):
    with use_language("zh"):
        assert format_detail(context, action, detail) == expected


def test_every_import_option_has_a_control():
    assert set(OPTION_LABELS) == {field.name for field in fields(ImportParameters)}


def test_read_option_fields_accepts_every_choice_and_skips_blanks():
    def read_values(**values):
        controls = [{"id": {"import_option": name}, "value": values[name]} for name in values]
        return read_option_fields(controls)

    for name, choices in OPTION_CHOICES.items():
        for choice in choices:
            assert str(getattr(read_values(**{name: choice}), name)).lower() == choice
    parameters = read_values(column="P 1=load_mw\n\nQ=ignore", unit=" ", dates=None)
    assert parameters == ImportParameters(column=["P 1=load_mw", "Q=ignore"])

"""Reduces a header to a noun and qualifiers, so that word order and language matter less."""

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

QUALIFIER_WORDS = {
    "max": "max maximum highest high peak 最大 最高",
    "min": "min minimum lowest low 最小 最低",
    "mean": "mean avg ave average 平均",
    "total": "total sum system overall 总 合计 总计 全网 系统 统调",
    "cumulative": "cumulative accumulated cum 累计 累积 过程",
    "forecast": "forecast forecasted predicted fcst dayahead 预测 预报 日前",
    "daily": "daily 当日 本日 日",
    "monthly": "monthly 本月 当月 本期 月",
    "hub": "hub wheel nacelle 轮毂 机舱",
    "id": "id code 编号 编码 代码",
    "name": "name 名称",
    "": "actual measured observed value of the at in air height above ground outdoor "
    "实际 实测 实绩 观测 数值 高度 室外 的 值",
}
"""By qualifier. The words under the empty key add nothing to a name."""
SYNONYMS = {"temperature": "temp 气温 温度 温", "precipitation": "precip prcp precp"}
QUALIFIERS = {word: name for name, words in QUALIFIER_WORDS.items() for word in words.split()}
NOUNS = {word: noun for noun, words in SYNONYMS.items() for word in words.split()}
SIMPLIFIED_CHARACTERS = str.maketrans(
    "風氣気溫濕壓圧經経緯電戶數總計積測預報實実績際負載線編號稱碼陣觀當網統過輪區臺",
    "风气气温湿压压经经纬电户数总计积测预报实实绩际负载线编号称码阵观当网统过轮区台",
)
CHINESE_WORDS = sorted(
    (word for word in (*QUALIFIERS, *NOUNS) if not word.isascii()), key=len, reverse=True
)
WORD = re.compile(
    r"(?P<height>\d+) ?(?:m|meters?|metres?|米)(?![a-z])|(?P<window>\d\d-\d\d时)|"
    r"(?:total|actual|avg|mean|max(?!im)|min(?!im|ute))(?=[a-z]{4})|day[- ]ahead|[a-z]+|\d+|"
    + "|".join(CHINESE_WORDS)
    + r"|[^\W_]|%"
)
STANDARD_HEIGHTS = ("2", "10")
"""In metres: the heights at which temperature and wind are measured."""


class Phrase(NamedTuple):
    qualifiers: frozenset[str]
    tokens: tuple[str, ...]
    """The other words. Each Chinese character is one."""

    @property
    def nouns(self) -> tuple[str, str]:
        """The words joined in their own order and in sorted order."""
        return "".join(self.tokens), "".join(sorted(self.tokens))


@lru_cache(maxsize=8192)
def parse_phrase(header: str) -> Phrase:
    text = re.sub("(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", header))
    qualifiers = set()
    tokens = []
    for match in WORD.finditer(text.casefold().translate(SIMPLIFIED_CHARACTERS)):
        word = re.sub("[- ]", "", match[0])
        if match["height"]:
            is_standard = match["height"] in STANDARD_HEIGHTS
            qualifiers.add("standard_height" if is_standard else "height")
        elif word in QUALIFIERS:
            qualifiers.add(QUALIFIERS[word])
        elif not match["window"]:
            tokens.append(NOUNS.get(word, word))
    return Phrase(frozenset(qualifiers - {""}), tuple(tokens))

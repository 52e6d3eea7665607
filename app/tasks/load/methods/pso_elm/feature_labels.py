"""Display labels of the peak method's features."""

from app.i18n import LazyText


def describe_feature(feature: str) -> tuple[str, LazyText]:
    """Return the source column and the form's label, for a name such as "weekday day 3"."""
    column, form, number = [*feature.split(" "), ""][:3]
    labels = {
        "last": LazyText("last known day"),
        "same": LazyText("same weekday"),
        "month": LazyText("four-week mean"),
        "before": LazyText("last known day − {number}", number=number),
        "level": LazyText("on the day"),
        "change": LazyText("change"),
        "eve": LazyText("change on the eve"),
        "heat": LazyText("change in heat"),
        "cold": LazyText("change in cold"),
        "weekend": LazyText("weekend"),
        "day": LazyText("day {number}", number=number),
        "break": LazyText("weekday off"),
        "long": LazyText("long break"),
        "feast": LazyText("the holiday itself"),
        "make_up": LazyText("make-up workday"),
        "festival": LazyText("Spring Festival, day {number}", number=number),
        "wave": LazyText("yearly wave {number}", number=number),
    }
    return column, labels[form]

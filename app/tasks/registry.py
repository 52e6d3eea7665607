"""Every task that Galegrid offers."""

from app.tasks.line_loss.task import LOSS
from app.tasks.load.task import LOAD, PEAK
from app.tasks.outage.task import OUTAGE
from app.tasks.restoration.task import RESTORATION
from app.tasks.wind.task import WIND

TASKS = (OUTAGE, RESTORATION, LOAD, PEAK, WIND, LOSS)

"""The config's `[audits]` block. Importing it loads no scheduler."""

from datetime import UTC
from typing import TYPE_CHECKING, Self

from pydantic import Field, field_validator, model_validator

from control.base import clock
from control.base.inputs import Name
from stores.aws import AwsSettings
from stores.section import Section, Text

if TYPE_CHECKING:
    from apscheduler.triggers.cron import CronTrigger

OFF = "off"


class PlaceSettings(AwsSettings):
    path: Text | None = None
    bucket: Text | None = None
    prefix: str = ""

    @model_validator(mode="after")
    def _is_one_place(self) -> Self:
        if (self.path is None) == (self.bucket is None):
            raise ValueError("give path or bucket, and not both")
        of_s3 = self.model_fields_set & PlaceSettings.model_fields.keys() - {"path"}
        if self.path and ("://" in self.path or of_s3):
            raise ValueError("path is a folder, and takes none of S3's keys; for S3, give bucket")
        return self


class ArchiveSettings(PlaceSettings):
    after_days: int | None = Field(None, ge=1, le=36500)  # without it, only when asked
    timeout_seconds: float = Field(60, gt=0, le=3600)


class AuditSettings(Section):
    schedule: str = "0 3 * * *"
    checkpoints: PlaceSettings | None = None
    archive: ArchiveSettings | None = None
    gated_stores: list[Name] = Field(default_factory=list)
    regulated: list[Name] = Field(default_factory=list)
    backlog_hours: float = Field(24, ge=0, le=8760)
    key_days: int = Field(365, ge=1, le=36500)
    milvus_capacity: int = Field(65_536, ge=0)

    @field_validator("schedule")
    @classmethod
    def _can_fire(cls, schedule: str) -> str:
        schedule = schedule.strip().lower()
        if schedule != OFF and not _parse(schedule).get_next_fire_time(None, clock.now()):
            raise ValueError("names a day that never comes")
        return schedule

    def trigger(self) -> "CronTrigger | None":
        return None if self.schedule == OFF else _parse(self.schedule)


def _parse(schedule: str) -> "CronTrigger":
    from apscheduler.triggers.cron import CronTrigger

    fields = schedule.split()
    if len(fields) not in (5, 6):
        raise ValueError('must be cron\'s five fields, as in "0 3 * * *", or "off"')
    second, minute, hour, day, month, weekday = ["0", *fields][-6:]
    # APScheduler and cron read these two differently.
    if any(map(str.isdigit, weekday)):
        raise ValueError("must give weekdays by name, as in sun or mon-fri")
    if "*" not in (day, weekday):
        raise ValueError("must give days of the month or weekdays, and not both")
    times = {"second": second, "minute": minute, "hour": hour}
    return CronTrigger(**times, day=day, month=month, day_of_week=weekday, timezone=UTC)

"""Serves a world as a server would, with its log and metrics, and reads a scrape."""

from prometheus_client.parser import text_string_to_metric_families

from control.app.server.server import observe
from control.core.settings.metrics import MetricsSettings

TOKEN = "the-scrapers-own-token"
AUTHORIZED = {"Authorization": f"Bearer {TOKEN}"}


def observed(world):
    """Returns a function that scrapes."""
    world.warden.config.settings.metrics = MetricsSettings(token=TOKEN)
    world.local.app = observe(world.local.app, world.warden)
    return lambda: Scrape(world.http(TOKEN).get("/metrics"))


class Scrape:
    def __init__(self, answer):
        self.text = answer.raise_for_status().text
        families = text_string_to_metric_families(self.text)
        self.samples = [sample for family in families for sample in family.samples]

    def __call__(self, name, **labels):
        """The sum of the series that match, or None if there is none."""
        named = (each for each in self.samples if each.name == f"memwarden_{name}")
        values = [each.value for each in named if labels.items() <= each.labels.items()]
        return sum(values) if values else None
